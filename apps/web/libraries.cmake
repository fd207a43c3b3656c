# Puts the page's three libraries, and their licences, in vendor/ of the current build folder.
include(${PROJECT_SOURCE_DIR}/cmake/archives.cmake)
set(vendor ${CMAKE_CURRENT_BINARY_DIR}/vendor)

# The build does not need npm, but follows its setting. Hashes vouch for the files.
set(registry "$ENV{npm_config_registry}")
if(NOT registry)
  set(registry "$ENV{NPM_CONFIG_REGISTRY}")
endif()
if(NOT registry)
  execute_process(COMMAND npm config get registry --no-update-notifier OUTPUT_VARIABLE registry
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT registry MATCHES "://")
  set(registry https://registry.npmjs.org)
endif()
string(REGEX REPLACE "/$" "" registry ${registry})

# tovrin_web_library(NAME PACKAGE VERSION MODULE SHA256) copies MODULE to vendor/NAME.js.
function(tovrin_web_library name package version module sha256)
  cmake_path(GET package FILENAME unscoped)
  tovrin_unpack(sources ${registry}/${package}/-/${unscoped}-${version}.tgz ${sha256} npm_config_registry)
  configure_file(${sources}/${module} ${vendor}/${name}.js COPYONLY)
  tovrin_credit("${package} ${version}" ${sources}/LICENSE)
  file(READ ${sources}/LICENSE licence)
  set(licences "${licences}==== ${package} ${version} ====\n\n${licence}\n\n" PARENT_SCOPE)
endfunction()

set(licences "")
tovrin_web_library(marked marked 18.4.2 lib/marked.esm.js
                   87595069257039c0e0930d33d33db2a85dc94fe90035d3ee177832425b99d9df)
tovrin_web_library(purify dompurify 3.5.1 dist/purify.es.mjs
                   a13c474a366d6541480de303d81602ee7c5c2f1f4f343e8ccb0cc004a4e9e7ca)
tovrin_web_library(highlight @highlightjs/cdn-assets 11.13.0 es/highlight.min.js
                   8e4c711599f5dc4fb4000ab3c3d4fe5ae6d5057405c7e8f99eea7850fa8c3f8c)
file(CONFIGURE OUTPUT ${vendor}/licences.txt @ONLY CONTENT "@licences@")
