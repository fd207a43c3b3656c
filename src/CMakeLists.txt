# One static library for each folder. A library links only to those above it.
function(tovrin_library name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT TOVRIN_DOWNLOADS)
    list(FILTER sources EXCLUDE REGEX "/hub/remote/[^/]*$")
  endif()
  add_library(tovrin_${name} STATIC ${sources})
  tovrin_compile_by_folder(tovrin_${name} ${sources})
  target_include_directories(tovrin_${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(tovrin_${name} PUBLIC ${ARGN})
endfunction()

tovrin_library(base base fmt::fmt nlohmann_json::nlohmann_json PkgConfig::utf8proc PkgConfig::xxhash Threads::Threads)
tovrin_library(quant quant tovrin_base)
tovrin_library(tokenizer text/tokenizer tovrin_base PkgConfig::pcre2)
tovrin_library(jinja text/jinja tovrin_base)
tovrin_library(chat text/chat tovrin_jinja tovrin_tokenizer)
tovrin_library(sampling sampling tovrin_base)
tovrin_library(formats formats tovrin_quant tovrin_tokenizer tovrin_sampling)
tovrin_library(hub hub tovrin_base)
tovrin_library(graph graph tovrin_formats)
tovrin_library(models models tovrin_graph)
tovrin_library(state state tovrin_base)
tovrin_library(backends backends tovrin_graph tovrin_state)
tovrin_library(plan plan tovrin_backends)
tovrin_library(engine engine tovrin_plan tovrin_models tovrin_chat)

target_compile_definitions(tovrin_hub PRIVATE TOVRIN_DOWNLOADS=$<IF:$<BOOL:${TOVRIN_DOWNLOADS}>,true,false>)
if(TOVRIN_DOWNLOADS)
  target_link_libraries(tovrin_hub PRIVATE CURL::libcurl OpenSSL::Crypto)
endif()

# Each file in isa/ is compiled for its own instruction set, and is empty on other processors. Kernels rely on inlining
# and unrolling, so they are optimised in every build type. Source flags come last on the command line, so they win.
file(GLOB isa_sources CONFIGURE_DEPENDS backends/cpu/isa/*.cpp)
set_property(SOURCE ${isa_sources} APPEND PROPERTY COMPILE_OPTIONS $<IF:$<CONFIG:Release>,-O3,-O2>)
if(TOVRIN_SANITIZE)
  set_property(SOURCE ${isa_sources} APPEND PROPERTY COMPILE_OPTIONS -O1 -DTOVRIN_SANITIZED
               $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)  # It cannot follow loops that stay rolled.
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  function(tovrin_instruction_set name)
    set_property(SOURCE backends/cpu/isa/${name}.cpp APPEND PROPERTY COMPILE_OPTIONS -mavx2 -mfma -mf16c ${ARGN})
  endfunction()
  tovrin_instruction_set(avx2)
  tovrin_instruction_set(avx_vnni -mavxvnni)
  # GCC 12 takes the undefined vectors in its own intrinsics for uninitialised ones (GCC bug 105593).
  tovrin_instruction_set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni
                         $<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized> $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()
