# libtovrin, shared and static, from the program's own objects, and all that `cmake --install` installs.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The standard library's templates are visible whatever the flags say, so a script hides them.
add_library(libtovrin SHARED $<TARGET_OBJECTS:tovrin_api>)
target_link_libraries(libtovrin PRIVATE tovrin_api)
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: tovrin_*; local: *; };\n")
target_link_options(libtovrin PRIVATE $<IF:$<PLATFORM_ID:Darwin>,LINKER:-exported_symbol$<COMMA>_tovrin_*,LINKER:--version-script=${PROJECT_BINARY_DIR}/exports.map>)
set_target_properties(libtovrin PROPERTIES OUTPUT_NAME tovrin LINKER_LANGUAGE CXX VERSION ${PROJECT_VERSION} SOVERSION 0)

# A bundled build has none: its copies of other libraries would clash with the user's.
if(NOT TOVRIN_BUNDLED)
  get_property(parts DIRECTORY src PROPERTY BUILDSYSTEM_TARGETS)
  list(FILTER parts INCLUDE REGEX "^tovrin_")
  list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
  add_library(libtovrin_static STATIC ${parts} $<TARGET_OBJECTS:xgrammar>)
  set_target_properties(libtovrin_static PROPERTIES OUTPUT_NAME tovrin LINKER_LANGUAGE CXX)
  install(TARGETS libtovrin_static)

  # What the static library leaves to its user's linker.
  set(needed fmt pcre2-8 utf8proc xxhash jpeg png webpdemux ${CMAKE_DL_LIBS} pthread
             ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
  if(TOVRIN_DOWNLOADS)
    list(PREPEND needed curl crypto)
  endif()
  list(REMOVE_DUPLICATES needed)
  list(FILTER needed EXCLUDE REGEX "^(c|gcc|gcc_s)$")
  list(JOIN needed " -l" needed_flags)
endif()

file(RELATIVE_PATH up_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/tovrin.pc.in tovrin.pc @ONLY)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Tovrin)
configure_package_config_file(cmake/TovrinConfig.cmake.in TovrinConfig.cmake INSTALL_DESTINATION ${package_folder}
                              PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(TovrinConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS tovrin libtovrin)
install(DIRECTORY include/tovrin TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/tovrin.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${PROJECT_BINARY_DIR}/TovrinConfig.cmake ${PROJECT_BINARY_DIR}/TovrinConfigVersion.cmake
        DESTINATION ${package_folder})
