set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)  # The program and libtovrin are made of the same objects.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# A multiply and an add fuse only where the source says so, so that every kernel rounds the same way.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # It misfires inside std::string (GCC bug 105329).
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")  # as Linux and Android name it
  add_compile_options(-Wno-psabi)              # notes on how GCC before 10 passed arguments
  add_link_options(LINKER:-z,max-page-size=65536)
endif()
if(WIN32)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    message(FATAL_ERROR "This MinGW garbles paths that are not ASCII. Use GCC 13 or later, as TOVRIN_SETUP=conda does.")
  endif()
  add_compile_definitions(_WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN)
  # GCC spills vectors to a stack that Windows aligns to only 16 bytes (GCC bug 54412).
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wa,-muse-unaligned-vector-move>)
  add_link_options(-static LINKER:--stack,8388608)  # as much as threads have on Linux
elseif(TOVRIN_BUNDLED AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT TOVRIN_STATIC)
  # The Python module's exceptions pass through nanobind's own library, and abort unless both use one unwinder.
  add_link_options(-static-libstdc++ LINKER:--exclude-libs,libstdc++.a
                   $<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:NAME>,_native>>:-static-libgcc>)
  # conda-forge's specs file would put its environment in every search path. The built-in ones do not.
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -dumpspecs OUTPUT_FILE ${PROJECT_BINARY_DIR}/built-in.specs)
  add_link_options(-specs=${PROJECT_BINARY_DIR}/built-in.specs)
endif()
if(TOVRIN_WERROR)
  add_compile_options(-Werror -Wno-error=deprecated-declarations)  # Clang finds those inside libstdc++ 12.
endif()
if(TOVRIN_SANITIZE)
  add_compile_options(-fsanitize=${TOVRIN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${TOVRIN_SANITIZE})
endif()
if(TOVRIN_FUZZERS)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# The files of a folder compile as one unit, which parses their headers once and cuts a first build to a third. So their
# private names must differ. A source with compile options of its own stays apart.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile the files of each folder together")
function(tovrin_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source ${ARGN})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
  endforeach()
endfunction()
