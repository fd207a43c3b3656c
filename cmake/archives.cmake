# Source archives that are pinned by hash. Each is downloaded once, and only if the cache lacks it.
include_guard(GLOBAL)
set(TOVRIN_SOURCE_CACHE ${PROJECT_BINARY_DIR}/sources CACHE PATH "Where source archives are looked for first, and kept")

# tovrin_unpack(VARIABLE ADDRESS SHA256 SETTING) sets VARIABLE to the archive's top folder. SETTING names what the user
# can change to get another ADDRESS.
function(tovrin_unpack variable address sha256 setting)
  cmake_path(GET address FILENAME archive)
  string(REGEX REPLACE "(\\.orig)?\\.(tar\\.(gz|bz2)|tgz|conda)$" "" name ${archive})
  set(kept ${TOVRIN_SOURCE_CACHE}/${archive})
  set(unpacked ${PROJECT_BINARY_DIR}/sources/${name})
  set(${variable} ${unpacked} PARENT_SCOPE)
  if(EXISTS ${unpacked})
    return()
  endif()

  file(LOCK ${TOVRIN_SOURCE_CACHE} DIRECTORY GUARD FUNCTION RESULT_VARIABLE ignored)  # a read-only cache needs none
  if(NOT EXISTS ${kept})
    foreach(bundle SSL_CERT_FILE CURL_CA_BUNDLE)  # libcurl reads neither
      if(NOT CMAKE_TLS_CAINFO AND EXISTS "$ENV{${bundle}}")
        set(CMAKE_TLS_CAINFO $ENV{${bundle}})
      endif()
    endforeach()
    file(DOWNLOAD ${address} ${kept}.part STATUS status INACTIVITY_TIMEOUT 60)
    list(POP_FRONT status failed)
    if(failed)
      file(REMOVE ${kept}.part)
      message(FATAL_ERROR "Cannot download ${address}: ${status}\n"
                          "Put the file in ${TOVRIN_SOURCE_CACHE}, or set ${setting}.")
    endif()
    file(RENAME ${kept}.part ${kept})
  endif()
  file(SHA256 ${kept} found)
  if(NOT found STREQUAL sha256)
    message(FATAL_ERROR "The SHA-256 of ${kept} is ${found} instead of ${sha256}. Delete it and try again.")
  endif()
  file(ARCHIVE_EXTRACT INPUT ${kept} DESTINATION ${unpacked}.unpacking)
  file(GLOB top ${unpacked}.unpacking/*)
  if(archive MATCHES "\\.conda$")  # a zip of one archive for the files, and one for the licences
    list(FILTER top INCLUDE REGEX "\\.tar\\.zst$")
    foreach(part ${top})
      file(ARCHIVE_EXTRACT INPUT ${part} DESTINATION ${unpacked}.unpacking/all)
    endforeach()
    set(top ${unpacked}.unpacking/all)
  endif()
  file(RENAME ${top} ${unpacked})
  file(REMOVE_RECURSE ${unpacked}.unpacking)
endfunction()

# tovrin_credit(NAME FILE...) names the licence of a library that ends up inside what we build. Of a header, what
# comes before its guard counts.
function(tovrin_credit name)
  set(text "==== ${name} ====\n\n")
  foreach(file ${ARGN})
    file(READ ${file} licence)
    if(file MATCHES "\\.h$")
      string(FIND "${licence}" "#ifndef" end)
      string(SUBSTRING "${licence}" 0 ${end} licence)
    endif()
    string(APPEND text "${licence}\n\n")
  endforeach()
  set_property(GLOBAL APPEND_STRING PROPERTY TOVRIN_LICENCES "${text}")
endfunction()
