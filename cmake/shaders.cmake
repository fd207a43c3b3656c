# Compiles each shader for its tiers and weight formats, and writes the source file that lists the results.
set(shader_sources ${PROJECT_SOURCE_DIR}/src/backends/gpu/shaders)
set(shader_folder ${PROJECT_BINARY_DIR}/shaders)
file(MAKE_DIRECTORY ${shader_folder})

set(float_formats F32 F16 BF16)
set(quantised_formats Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ1_S IQ1_M IQ2_XXS IQ2_XS IQ2_S IQ3_XXS IQ3_S
                      IQ4_NL IQ4_XS MXFP4 A4_32 A4_64 A4_64H A4_128 A8_32 A8_64)

set(Plain_flags --target-env=vulkan1.1)
set(Subgroup_flags --target-env=vulkan1.1 -DSUBGROUPS)
set(IntegerDot_flags --target-env=vulkan1.1 -DSUBGROUPS -DINTEGER_DOT)
set(Matrix_flags --target-env=vulkan1.3 -DSUBGROUPS -DMATRICES)

set(shader_outputs "")
set(shader_arrays "")
set(shader_rows "")

macro(tovrin_shader_module shader tier name format_value)
  add_custom_command(
    OUTPUT ${shader_folder}/${name}.inc
    COMMAND ${TOVRIN_GLSLC} ${${tier}_flags} ${ARGN} $<IF:$<CONFIG:Debug>,-O0,-O> -Werror -I ${shader_sources} -mfmt=c -MD -MF ${shader_folder}/${name}.d
            -o ${shader_folder}/${name}.inc ${shader_sources}/${shader}.comp
    DEPFILE ${shader_folder}/${name}.d
    COMMENT "Compiling shader ${name}"
    VERBATIM)
  list(APPEND shader_outputs ${shader_folder}/${name}.inc)
  string(APPEND shader_arrays "constexpr uint32_t ${name}[] =\n#include \"${name}.inc\"\n;\n")
  string(APPEND shader_rows "  {\"${shader}\", gpu::Tier::k${tier}, ${format_value}, ${name}},\n")
endmacro()

# tovrin_shader(SHADER TIER [FORMAT...])
macro(tovrin_shader shader tier)
  if(${ARGC} EQUAL 2)
    tovrin_shader_module(${shader} ${tier} ${shader}_${tier} std::nullopt)
  endif()
  foreach(format ${ARGN})
    tovrin_shader_module(${shader} ${tier} ${shader}_${tier}_${format} WeightFormat::${format} -D${format}
                         -DFORMAT_LAYOUT=kLayout${format})
  endforeach()
endmacro()

foreach(shader begin combine gate merge mix pool publish select_rows softcap sort)
  tovrin_shader(${shader} Plain)
endforeach()
foreach(shader attention delta_mix delta_norm delta_rule layer_norm prepare rope_store route)
  tovrin_shader(${shader} Plain)
  tovrin_shader(${shader} Subgroup)
endforeach()
foreach(shader embed matvec matmul)
  tovrin_shader(${shader} Plain ${float_formats} ${quantised_formats})
endforeach()
tovrin_shader(matvec Subgroup ${float_formats})
tovrin_shader(matvec IntegerDot ${quantised_formats})
tovrin_shader(matmul IntegerDot ${quantised_formats})

file(WRITE ${shader_folder}/probe.comp "#version 450\n#extension GL_KHR_cooperative_matrix : require\nvoid main() {}\n")
execute_process(COMMAND ${TOVRIN_GLSLC} ${Matrix_flags} -o probe.spv probe.comp WORKING_DIRECTORY ${shader_folder}
                RESULT_VARIABLE lacks_matrices ERROR_QUIET)
if(lacks_matrices)
  message(WARNING "This glslc predates cooperative matrices, so GPUs that have them will read prompts more slowly.")
else()
  tovrin_shader(matrix_attention Matrix)
  tovrin_shader(matmul Matrix F16 BF16 ${quantised_formats})
endif()

file(CONFIGURE OUTPUT ${shader_folder}/modules.cpp @ONLY CONTENT [[
#include "backends/vulkan/modules.h"

namespace tovrin::vulkan {
namespace {
@shader_arrays@
constexpr Module kModules[] = {
@shader_rows@};
}  // namespace

std::span<const Module> modules() { return kModules; }
}  // namespace tovrin::vulkan
]])
set_source_files_properties(${shader_folder}/modules.cpp PROPERTIES OBJECT_DEPENDS "${shader_outputs}")
