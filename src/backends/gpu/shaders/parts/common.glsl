// Opens every shader. It defines ARGUMENTS first, as one of the structs in interface.h.
#extension GL_EXT_control_flow_attributes : require
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_shuffle : require
#endif

#include "interface.h"

#define CONSTANT(id, name, host_name) layout(constant_id = id) const uint name = 32;
#include "constants.inc"

layout(local_size_x_id = 0) in;

// The host cuts a grid that is too large or too slow into several dispatches.
layout(push_constant) uniform Launch {
  uvec3 first_group;
  ARGUMENTS args;
};
#define GROUP (first_group + gl_WorkGroupID)
#define THREAD gl_LocalInvocationIndex

// No dispatch relies on reading a word that it writes, so reads and writes have separate, restricted views.
#define VIEWS(slot, access, name, Name)                                                     \
  layout(binding = slot) access restrict buffer Name##Words { uint name[]; };               \
  layout(binding = slot) access restrict buffer Name##Floats { float name##_floats[]; };    \
  layout(binding = slot) access restrict buffer Name##Pairs { uvec2 name##_pairs[]; };      \
  layout(binding = slot) access restrict buffer Name##Quads { uvec4 name##_quads[]; };
VIEWS(0, readonly, table, Table)
VIEWS(1, readonly, work, Work)
VIEWS(1, writeonly, results, Results)
VIEWS(2, readonly, data, Data)
VIEWS(2, writeonly, new_data, NewData)

// Unlike functions, these keep a constant constant.
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define ROUND_UP(a, b) (CEIL_DIV(a, b) * (b))
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define UNROLL(i, count) [[unroll]] for (uint i = 0; i < (count); ++i)

const uint kEachByte = 0x01010101U;

// Compilers may assume that floats are finite, so NaN is found and made through its bits. These order floats by
// magnitude, with infinity above every number and NaN above that.
uint magnitude_bits(float x) { return floatBitsToUint(x) & 0x7fffffffU; }
uint magnitude_bits(vec4 x) {
  return max(max(magnitude_bits(x.x), magnitude_bits(x.y)), max(magnitude_bits(x.z), magnitude_bits(x.w)));
}
bool is_finite(float x) { return magnitude_bits(x) < 0x7f800000U; }
float finite_or_nan(float x) { return uintBitsToFloat(is_finite(x) ? floatBitsToUint(x) : 0x7fc00000U); }

float sigmoid(float x) { return is_finite(x) ? 1 / (1 + exp(-max(x, -80))) : finite_or_nan(x); }

// x * sigmoid(y), where y is infinite only if x is huge.
float swish(float x, float y) { return x / (1 + exp(-clamp(y, -80, 80))); }

float activate(float x) { return swish(x, ACTIVATION == kSilu ? x : 1.5957691216 * (x + 0.044715 * x * x * x)); }

// Rounds to nearest even, where packHalf2x16 may truncate. What fp16 cannot hold becomes NaN.
uint pack_halves(vec2 x) {
  uvec2 bits = floatBitsToUint(x);
  uvec2 rounded = (bits + 0xfffU + (bits >> 13 & 1U)) & ~0x1fffU;
  uint overflow = (magnitude_bits(x.x) >= 0x477ff000U ? 0x7e00U : 0) | (magnitude_bits(x.y) >= 0x477ff000U ? 0x7e000000U : 0);
  return packHalf2x16(uintBitsToFloat(rounded)) | overflow;
}

uint pack_low_bytes(uvec4 words) {
  return bitfieldInsert(bitfieldInsert(words.x, words.y, 8, 8), bitfieldInsert(words.z, words.w, 8, 8), 16, 16);
}
uint pack_bytes(vec4 whole_numbers) { return pack_low_bytes(uvec4(ivec4(whole_numbers))); }

vec4 unpack_bytes(uint bytes) { return vec4(ivec4(uvec4(bytes) << uvec4(24, 16, 8, 0)) >> 24); }
vec4 unpack_halves(uvec2 halves) { return vec4(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y)); }

StepChunk step_chunk(uint chunks, uint index) {
  uvec4 words = table_quads[chunks / 4 + index];
  return StepChunk(words.x, words.y, words.z, words.w);
}

StepRow step_row(uint rows, uint index) {
  uvec4 words = table_quads[rows / 4 + index];
  return StepRow(words.x, words.y, words.z, words.w);
}
