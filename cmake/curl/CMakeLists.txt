# libcurl with only HTTP and HTTPS. Mbed TLS hashes downloads, and does TLS except on Windows, which has its own.
tovrin_fetch(mbedtls 3.6.6 bz2 8fb65fae8dcae5840f793c0a334860a411f884cc537ea290ce1c52bb64ca007a LICENSE)
tovrin_fetch(curl 8.14.1 gz 6766ada7101d292b42b8b15681120acd68effa4a9660935853cf6d61f0d984d4 COPYING)

file(GLOB sources ${mbedtls_sources}/library/*.c)
tovrin_source_library(MbedTLS::all ${mbedtls_sources}/include ${sources})
target_compile_definitions(MbedTLS__all PUBLIC MBEDTLS_THREADING_C MBEDTLS_THREADING_PTHREAD)
target_link_libraries(MbedTLS__all PUBLIC Threads::Threads $<$<PLATFORM_ID:Windows>:bcrypt>)

set_directory_properties(PROPERTIES COMPILE_OPTIONS "-w;-Os")
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)  # so that its options heed these variables
set(CMAKE_MESSAGE_LOG_LEVEL WARNING)
foreach(option BUILD_CURL_EXE BUILD_EXAMPLES BUILD_LIBCURL_DOCS BUILD_MISC_DOCS BUILD_SHARED_LIBS BUILD_TESTING
               CURL_BROTLI CURL_ENABLE_EXPORT_TARGET CURL_USE_LIBPSL CURL_USE_LIBSSH2 CURL_USE_OPENSSL CURL_USE_PKGCONFIG
               CURL_ZLIB CURL_ZSTD ENABLE_CURL_MANUAL PICKY_COMPILER USE_LIBIDN2 USE_NGHTTP2)
  set(${option} OFF CACHE INTERNAL "")
endforeach()
foreach(option BUILD_STATIC_LIBS CURL_DISABLE_INSTALL CURL_DISABLE_NTLM HTTP_ONLY)
  set(${option} ON CACHE INTERNAL "")
endforeach()
set(CURL_CA_BUNDLE none CACHE INTERNAL "")  # The hub's client looks for the system's, where it runs.
set(CURL_CA_PATH none CACHE INTERNAL "")
if(WIN32)
  set(CURL_USE_SCHANNEL ON)
  set(ENABLE_UNICODE ON)
else()
  set(CURL_USE_MBEDTLS ON)
  set(MBEDTLS_INCLUDE_DIR ${mbedtls_sources}/include)
  foreach(part TLS X509 CRYPTO)
    set(MBED${part}_LIBRARY MbedTLS::all)
  endforeach()
endif()
add_subdirectory(${curl_sources} curl EXCLUDE_FROM_ALL)
