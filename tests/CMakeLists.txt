function(tovrin_test_program name library)
  add_executable(${name}_test ${ARGN})
  tovrin_compile_by_folder(${name}_test ${ARGN})
  target_include_directories(${name}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${name}_test PRIVATE TOVRIN_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
  # Tests spend their time in the libraries, so optimising their own code costs far more than it saves.
  target_compile_options(${name}_test PRIVATE $<$<CONFIG:Release>:-O0>)
  target_link_libraries(${name}_test PRIVATE ${library} GTest::gmock GTest::gtest_main
                                             $<TARGET_NAME_IF_EXISTS:rapidcheck>)
endfunction()

# The longest by far, so it runs in parts. QEMU 7.2 keeps 0.3 MB for every thread that has ended, which would come to
# over 12 GB for each of two parts.
set(backends_parts 2)
if(CMAKE_CROSSCOMPILING)
  set(backends_parts 32)
endif()

# One program for each folder of tests, named after the library that it tests.
foreach(name base quant tokenizer jinja chat sampling grammar image formats hub state backends engine api)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  tovrin_test_program(${name} tovrin_${name} ${sources})
  if(NOT DEFINED ${name}_parts)
    set(${name}_parts 1)
  endif()
  foreach(part RANGE 1 ${${name}_parts})
    math(EXPR index "${part} - 1")
    add_test(NAME ${name}_${part} COMMAND ${name}_test --gtest_brief=1)
    set_property(TEST ${name}_${part}
                 PROPERTY ENVIRONMENT RC_PARAMS=seed=1 GTEST_TOTAL_SHARDS=${${name}_parts} GTEST_SHARD_INDEX=${index})
  endforeach()
endforeach()
target_link_libraries(backends_test PRIVATE tovrin_plan)  # an executor needs a plan
target_link_libraries(grammar_test PRIVATE tovrin_formats)  # for a vocabulary

# Needs a Vulkan or an OpenCL device, so ./dev runs it, and ctest does not.
if(TOVRIN_VULKAN OR TOVRIN_OPENCL)
  file(GLOB sources CONFIGURE_DEPENDS gpu/*.cpp)
  tovrin_test_program(gpu tovrin_engine ${sources})
  add_library(crashing_loader MODULE gpu/stubs/crashing_loader.cpp)
  set_target_properties(crashing_loader PROPERTIES CXX_VISIBILITY_PRESET default)
  add_executable(careless_caller gpu/stubs/careless_caller.cpp)
  target_link_libraries(careless_caller PRIVATE tovrin_engine)
endif()
if(TOVRIN_OPENCL)
  add_library(refusing_driver MODULE gpu/stubs/refusing_driver.cpp)
  set_target_properties(refusing_driver PROPERTIES CXX_VISIBILITY_PRESET default)
  target_include_directories(refusing_driver SYSTEM PRIVATE ${TOVRIN_OPENCL_HEADERS})
endif()

# tests/install builds the examples against an installed copy. This gives them a command for clang-tidy.
add_executable(tools_example EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/tools.cpp)
target_link_libraries(tools_example PRIVATE tovrin_api)

# For an emulator, on which the unit tests would take too long.
add_executable(hosted_checks EXCLUDE_FROM_ALL emulated/hosted_checks.cpp)
target_link_libraries(hosted_checks PRIVATE tovrin_backends)

# Instrumented code needs its runtime, which needs an operating system.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND NOT TOVRIN_SANITIZE
   AND NOT TOVRIN_FUZZERS)
  add_subdirectory(emulated)
endif()
