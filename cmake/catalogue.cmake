# Writes the source file that holds the catalogue's text, so that the program needs no file beside it.
set(catalogue_file ${PROJECT_SOURCE_DIR}/src/hub/catalogue.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${catalogue_file})
file(READ ${catalogue_file} catalogue_text)

set(catalogue_source ${PROJECT_BINARY_DIR}/catalogue_json.cpp)
file(CONFIGURE OUTPUT ${catalogue_source} @ONLY CONTENT [[
#include "hub/catalogue.h"

std::string_view tovrin::catalogue_json() { return R"catalogue(@catalogue_text@)catalogue"; }
]])
