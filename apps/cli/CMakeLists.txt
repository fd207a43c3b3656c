# Runs at every build, but touches version.cpp only when the commit has changed.
set(version_source ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
add_custom_target(tovrin_version
  COMMAND ${CMAKE_COMMAND} -DVERSION=${PROJECT_VERSION} -DOUTPUT=${version_source}
          "-DCOMPILER=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
          -P ${CMAKE_CURRENT_SOURCE_DIR}/version.cmake
  BYPRODUCTS ${version_source}
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(tovrin ${sources} ${version_source})
tovrin_compile_by_folder(tovrin ${sources})
add_dependencies(tovrin tovrin_version)
target_include_directories(tovrin PRIVATE ${PROJECT_SOURCE_DIR}/apps)
target_link_libraries(tovrin PRIVATE tovrin_server tovrin_hub CLI11::CLI11)
target_compile_definitions(tovrin PRIVATE TOVRIN_LIBEDIT=$<BOOL:${TOVRIN_LIBEDIT}>)
if(TOVRIN_LIBEDIT)
  target_link_libraries(tovrin PRIVATE PkgConfig::libedit)
endif()
# Nothing here is hot, and at -O3 it would be the slowest part to compile.
target_compile_options(tovrin PRIVATE $<$<CONFIG:Release>:-O1>)
set_target_properties(tovrin PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(WIN32)
  enable_language(RC)
  target_sources(tovrin PRIVATE windows/tovrin.rc)
endif()

if(TOVRIN_STATIC)
  target_link_options(tovrin PRIVATE -static)
  include(CheckCXXSymbolExists)
  check_cxx_symbol_exists(__GLIBC__ features.h TOVRIN_HAS_GLIBC)
  if(TOVRIN_HAS_GLIBC)
    find_package(Python3 REQUIRED)
    add_custom_command(TARGET tovrin POST_BUILD VERBATIM
                       COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/tools/android_syscalls.py $<TARGET_FILE:tovrin>)
  else()
    target_link_options(tovrin PRIVATE LINKER:-z,stack-size=8388608)  # musl would give each thread 128 KiB
  endif()
endif()
