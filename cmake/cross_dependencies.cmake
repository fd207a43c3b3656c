# The libraries for another system, which has no packages here. Those that are only headers come from this machine,
# and the rest are compiled from Debian's source archives.
include(${CMAKE_CURRENT_LIST_DIR}/archives.cmake)
enable_language(C)
set(TOVRIN_SOURCE_MIRROR http://deb.debian.org/debian CACHE STRING "A mirror of Debian")  # hashes vouch for the files

# tovrin_borrow_headers(VARIABLE FILE [NEIGHBOUR...]) sets VARIABLE to a folder with links to FILE's top folder and to
# its neighbours. The folder that they are found in would bring this machine's C library along.
function(tovrin_borrow_headers variable file)
  find_path(${variable}_ON_HOST ${file} PATHS /usr/include /usr/local/include NO_CMAKE_FIND_ROOT_PATH)
  if(NOT ${variable}_ON_HOST)
    return()
  endif()
  set(links ${PROJECT_BINARY_DIR}/include)
  file(MAKE_DIRECTORY ${links})
  string(REGEX REPLACE "/.*" "" top ${file})
  foreach(name ${top} ${ARGN})
    file(CREATE_LINK ${${variable}_ON_HOST}/${name} ${links}/${name} SYMBOLIC)
  endforeach()
  set(${variable} ${links} PARENT_SCOPE)
endfunction()

# tovrin_header_library(TARGET FILE [DEFINITION...])
macro(tovrin_header_library target file)
  string(MAKE_C_IDENTIFIER TOVRIN_${target} variable)
  tovrin_borrow_headers(${variable} ${file})
  if(NOT ${variable})
    list(APPEND missing ${file})
  endif()
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${${variable}})
  target_compile_definitions(${target} INTERFACE ${ARGN})
endmacro()

# Sets NAME_sources to the folder of the unpacked archive.
function(tovrin_fetch name version sha256)
  string(SUBSTRING ${name} 0 1 initial)
  tovrin_unpack(unpacked ${TOVRIN_SOURCE_MIRROR}/pool/main/${initial}/${name}/${name}_${version}.orig.tar.gz ${sha256}
                TOVRIN_SOURCE_MIRROR)
  set(${name}_sources ${unpacked} PARENT_SCOPE)
endfunction()

# tovrin_source_library(TARGET HEADER_FOLDER SOURCE...)
function(tovrin_source_library target headers)
  string(MAKE_C_IDENTIFIER ${target} name)
  add_library(${name} STATIC ${ARGN})
  add_library(${target} ALIAS ${name})
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(${name} SYSTEM PUBLIC ${headers})
  target_compile_options(${name} PRIVATE -w -O2)
endfunction()

# From version 20 on, Clang rejects an older fmt's checks of its own format strings.
tovrin_header_library(fmt::fmt fmt/format.h FMT_HEADER_ONLY $<$<CXX_COMPILER_ID:Clang>:FMT_CONSTEVAL=>)
tovrin_header_library(nlohmann_json::nlohmann_json nlohmann/json.hpp)
tovrin_header_library(CLI11::CLI11 CLI/CLI.hpp)
tovrin_header_library(PkgConfig::xxhash xxhash.h XXH_INLINE_ALL)

tovrin_fetch(utf8proc 2.9.0 18c1626e9fc5a2e192311e36b3010bfc698078f692888940f1fa150547abb0c1)
tovrin_source_library(PkgConfig::utf8proc ${utf8proc_sources} ${utf8proc_sources}/utf8proc.c)

# As its NON-AUTOTOOLS-BUILD describes.
tovrin_fetch(pcre2 10.46 8d28d7f2c3b970c3a4bf3776bcbb5adfc923183ce74bc8df1ebaad8c1985bd07)
foreach(file config.h.generic pcre2.h.generic pcre2_chartables.c.dist)
  cmake_path(REMOVE_EXTENSION file LAST_ONLY OUTPUT_VARIABLE copy)
  configure_file(${pcre2_sources}/src/${file} ${pcre2_sources}/src/${copy} COPYONLY)
endforeach()
file(GLOB sources ${pcre2_sources}/src/pcre2_*.c)
list(FILTER sources EXCLUDE REGEX "_(dfa_match|dftables|fuzzsupport|jit_(match|misc|test)|printint|ucptables)\\.c$")
tovrin_source_library(PkgConfig::pcre2 ${pcre2_sources}/src ${sources})
target_compile_definitions(PkgConfig__pcre2 PRIVATE HAVE_CONFIG_H PCRE2_CODE_UNIT_WIDTH=8 SUPPORT_JIT SUPPORT_UNICODE)

if(TOVRIN_TESTS)
  tovrin_fetch(googletest 1.12.1 81964fe578e9bd7c94dfdb09c8e4d6e6759e19967e397dbea48d1c10e45d0df2)
  set(gtest ${googletest_sources}/googletest)
  set(gmock ${googletest_sources}/googlemock)
  tovrin_source_library(GTest::gmock "${gtest};${gtest}/include;${gmock};${gmock}/include"
                        ${gtest}/src/gtest-all.cc ${gmock}/src/gmock-all.cc)
  tovrin_source_library(GTest::gtest_main ${gtest}/include ${gtest}/src/gtest_main.cc)
  target_link_libraries(GTest__gtest_main PUBLIC GTest::gmock)
endif()
