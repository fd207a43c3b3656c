# XGrammar, from its source package: no distribution has it, and its wheel has no headers. Its own CMake files force
# -Werror, LTO and Python bindings.
include(../archives.cmake)
set(TOVRIN_PYPI_FILES https://files.pythonhosted.org CACHE STRING "A mirror of PyPI's files")  # a hash vouches for them
tovrin_unpack(xgrammar
  ${TOVRIN_PYPI_FILES}/packages/03/0f/29f521535729be740779c2c98b630ef6607cf28be9b669895dd2b821ff63/xgrammar-0.2.8.tar.gz
  8305646fd2b319d6c3003f51a1665e54cbbe9cba1fb636bc41d0b46434ccbb80 TOVRIN_PYPI_FILES)
tovrin_credit("XGrammar 0.2.8" ${xgrammar}/LICENSE ${xgrammar}/NOTICE)
tovrin_credit("picojson, within XGrammar" ${xgrammar}/3rdparty/picojson/picojson.h)

file(GLOB sources ${xgrammar}/cpp/*.cc ${xgrammar}/cpp/converter_ext/*.cc ${xgrammar}/cpp/support/*.cc)
add_library(xgrammar STATIC ${sources})
target_include_directories(xgrammar SYSTEM PUBLIC ${xgrammar}/include ${xgrammar}/3rdparty/dlpack/include)
target_include_directories(xgrammar SYSTEM PRIVATE ${xgrammar}/cpp ${xgrammar}/3rdparty/picojson)
target_compile_definitions(xgrammar PRIVATE XGRAMMAR_ENABLE_CPPTRACE=0 XGRAMMAR_ENABLE_INTERNAL_CHECK=0
                                            XGRAMMAR_LOG_CUSTOMIZE=1)

# It is compiled the same way in every build, so that ccache does it once. Only ThreadSanitizer must see all code.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(CMAKE_CXX_FLAGS_${build_type} -DNDEBUG)
if(NOT TOVRIN_SANITIZE MATCHES thread)
  set_target_properties(xgrammar PROPERTIES COMPILE_OPTIONS "")
  set_directory_properties(PROPERTIES COMPILE_DEFINITIONS "")
endif()

# Most of it reads formats that we never give it, and is not worth optimising.
set(hot ${sources})
list(FILTER hot INCLUDE REGEX "/(earley_parser|fsm|grammar_compiler|grammar_matcher|tokenizer_info)\\.cc$")
target_compile_options(xgrammar PRIVATE -w -g0 -O0 -ffunction-sections -fdata-sections)
set_source_files_properties(${hot} PROPERTIES COMPILE_OPTIONS -O2)
if(WIN32)
  target_compile_options(xgrammar PRIVATE -O1 -fno-function-sections -fno-data-sections)  # or it has too many sections
endif()
target_link_options(xgrammar INTERFACE $<IF:$<PLATFORM_ID:Darwin>,LINKER:-dead_strip,LINKER:--gc-sections>)
set_target_properties(xgrammar PROPERTIES UNITY_BUILD OFF)
