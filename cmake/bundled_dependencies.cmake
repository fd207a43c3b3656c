# The libraries for a build that relies on none of the system's: a package, or one for another system. Those that are
# only headers come from conda-forge's packages, and the rest are compiled from Debian's source archives.
include(${CMAKE_CURRENT_LIST_DIR}/archives.cmake)
enable_language(C)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(TOVRIN_SOURCE_MIRROR http://deb.debian.org/debian CACHE STRING "A mirror of Debian")  # hashes vouch for the files
set(TOVRIN_SOURCE_ARCHIVE https://snapshot.debian.org/archive/debian/20261231T000000Z
    CACHE STRING "Where the versions are that Debian's mirrors have dropped")
set(TOVRIN_CONDA_MIRROR https://conda.anaconda.org/conda-forge CACHE STRING "A mirror of conda-forge")

# tovrin_header_library(TARGET PACKAGE SHA256 [DEFINITION...]). Headers suit any system, whichever they are filed under.
function(tovrin_header_library target package sha256)
  tovrin_unpack(unpacked ${TOVRIN_CONDA_MIRROR}/linux-64/${package}.conda ${sha256} TOVRIN_CONDA_MIRROR)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${unpacked}/include)
  target_compile_definitions(${target} INTERFACE ${ARGN})
  file(GLOB_RECURSE licences ${unpacked}/info/licenses/*)
  string(REGEX REPLACE "-([^-]*)-[^-]*$" " \\1" name ${package})
  tovrin_credit(${name} ${licences})
endfunction()

# tovrin_fetch(NAME VERSION COMPRESSION SHA256 [LICENCE]) sets NAME_sources to the folder of the unpacked archive.
function(tovrin_fetch name version compression sha256)
  string(REGEX MATCH "^(lib)?." initial ${name})
  set(path pool/main/${initial}/${name}/${name}_${version}.orig.tar.${compression})
  tovrin_unpack(unpacked ${TOVRIN_SOURCE_MIRROR}/${path} ${sha256} TOVRIN_SOURCE_MIRROR ${TOVRIN_SOURCE_ARCHIVE}/${path})
  set(${name}_sources ${unpacked} PARENT_SCOPE)
  if(ARGN)
    tovrin_credit("${name} ${version}" ${unpacked}/${ARGN})
  endif()
endfunction()

# tovrin_source_library(TARGET HEADER_FOLDER SOURCE...)
function(tovrin_source_library target headers)
  string(MAKE_C_IDENTIFIER ${target} name)
  add_library(${name} STATIC ${ARGN})
  add_library(${target} ALIAS ${name})
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(${name} SYSTEM PUBLIC ${headers})
  target_compile_options(${name} PRIVATE -w -O2 -ffunction-sections -fdata-sections)
endfunction()

tovrin_header_library(fmt::fmt fmt-12.2.0-h76c4fd7_1
                      022af33b6414620813d13c072251e96af68549657fa149fc41fbb4e71d99f115 FMT_HEADER_ONLY)
tovrin_header_library(nlohmann_json::nlohmann_json nlohmann_json-3.12.0-h54a6638_2
                      8f8b554c74b032b3e63a8828fb0ecc7ae4f5c5a6bd0afcf75423d5ff79290cb0)
tovrin_header_library(CLI11::CLI11 cli11-2.7.2-h54a6638_1
                      0520c8c4c7746e80ec53972a363e74cfc10914e0026432b32eb2ddf19f7c7ae8)
tovrin_header_library(PkgConfig::xxhash xxhash-0.8.3-hec8ed23_1
                      540cf88e742b381244cbfdd2918cd5ed7523c1b0cc2945f3bb63620095c10e50 XXH_INLINE_ALL)
if(TOVRIN_SERVER)
  tovrin_header_library(PkgConfig::httplib cpp-httplib-0.43.2-h3b75817_0
                        bfff60626c0998ce62722808c90d1227c17ca5e636ef338c776ee8066cd086d1)
  target_link_libraries(PkgConfig::httplib INTERFACE $<$<PLATFORM_ID:Windows>:ws2_32>)
endif()
if(TOVRIN_VULKAN)
  tovrin_header_library(vulkan_headers libvulkan-headers-1.4.341.0-h171cf75_0
                        6b97dff7e4593b415de82a858058e459a019dd8f8f985e2f0cc4fbc942d7140a)
  get_target_property(TOVRIN_VULKAN_HEADERS vulkan_headers INTERFACE_INCLUDE_DIRECTORIES)
endif()
if(TOVRIN_OPENCL)
  tovrin_header_library(opencl_headers opencl-headers-2025.06.13-hecca717_0
                        8de2f0cd8a659b01abf86e7fbb8cea4f28ada62fd288429a2bbc040db1b98dd0)
  get_target_property(TOVRIN_OPENCL_HEADERS opencl_headers INTERFACE_INCLUDE_DIRECTORIES)
endif()

tovrin_fetch(utf8proc 2.9.0 gz 18c1626e9fc5a2e192311e36b3010bfc698078f692888940f1fa150547abb0c1 LICENSE.md)
tovrin_source_library(PkgConfig::utf8proc ${utf8proc_sources} ${utf8proc_sources}/utf8proc.c)
target_compile_definitions(PkgConfig__utf8proc PUBLIC UTF8PROC_STATIC)

# As its NON-AUTOTOOLS-BUILD describes.
tovrin_fetch(pcre2 10.46 gz 8d28d7f2c3b970c3a4bf3776bcbb5adfc923183ce74bc8df1ebaad8c1985bd07 LICENCE.md)
foreach(file config.h.generic pcre2.h.generic pcre2_chartables.c.dist)
  cmake_path(REMOVE_EXTENSION file LAST_ONLY OUTPUT_VARIABLE copy)
  configure_file(${pcre2_sources}/src/${file} ${pcre2_sources}/src/${copy} COPYONLY)
endforeach()
file(GLOB sources ${pcre2_sources}/src/pcre2_*.c)
list(FILTER sources EXCLUDE REGEX "_(dfa_match|dftables|fuzzsupport|jit_(match|misc|test)|printint|ucptables)\\.c$")
tovrin_source_library(PkgConfig::pcre2 ${pcre2_sources}/src ${sources})
target_compile_definitions(PkgConfig__pcre2 PRIVATE HAVE_CONFIG_H PCRE2_CODE_UNIT_WIDTH=8 SUPPORT_JIT SUPPORT_UNICODE
                                            PUBLIC PCRE2_STATIC)
tovrin_credit("sljit, within PCRE2" ${pcre2_sources}/deps/sljit/sljit_src/sljitLir.h)

add_subdirectory(${CMAKE_CURRENT_LIST_DIR}/images)
if(TOVRIN_DOWNLOADS)
  add_subdirectory(${CMAKE_CURRENT_LIST_DIR}/curl)
endif()

if(TOVRIN_TESTS)
  tovrin_fetch(googletest 1.12.1 gz 81964fe578e9bd7c94dfdb09c8e4d6e6759e19967e397dbea48d1c10e45d0df2)
  set(gtest ${googletest_sources}/googletest)
  set(gmock ${googletest_sources}/googlemock)
  tovrin_source_library(GTest::gmock "${gtest};${gtest}/include;${gmock};${gmock}/include"
                        ${gtest}/src/gtest-all.cc ${gmock}/src/gmock-all.cc)
  tovrin_source_library(GTest::gtest_main ${gtest}/include ${gtest}/src/gtest_main.cc)
  target_link_libraries(GTest__gtest_main PUBLIC GTest::gmock)
endif()
