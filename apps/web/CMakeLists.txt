# Writes the page's files as rows of a table, so that the program needs no file beside it.
include(libraries.cmake)

set(media_type.css "text/css; charset=utf-8")
set(media_type.html "text/html; charset=utf-8")
set(media_type.js "text/javascript; charset=utf-8")
set(media_type.svg "image/svg+xml")
set(media_type.txt "text/plain; charset=utf-8")

set(rows "")
function(tovrin_embed folder)
  foreach(name ${ARGN})
    cmake_path(GET name EXTENSION LAST_ONLY extension)
    file(READ ${folder}/${name} bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes ${bytes})
    string(APPEND rows "{\"/${name}\", {\"${media_type${extension}}\", \"${bytes}\"sv}},\n")
  endforeach()
  set(rows "${rows}" PARENT_SCOPE)
endfunction()

file(GLOB names CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.css *.html *.js *.svg)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${names})
tovrin_embed(${CMAKE_CURRENT_SOURCE_DIR} ${names})
tovrin_embed(${CMAKE_CURRENT_BINARY_DIR} vendor/highlight.js vendor/licences.txt vendor/marked.js vendor/purify.js)
file(CONFIGURE OUTPUT web_files.inc @ONLY CONTENT "@rows@")

add_library(tovrin_web STATIC assets.cpp)
target_include_directories(tovrin_web PUBLIC ${PROJECT_SOURCE_DIR}/apps PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
