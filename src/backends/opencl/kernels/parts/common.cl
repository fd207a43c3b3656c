// Opens every kernel, which defines ARGUMENTS first, as one of the structs in interface.h. The driver defines the names
// in constants.inc. A kernel takes the same grid, arguments and constants as the shader of its name.
//
// No barrier or shuffle stands in a branch or follows a return, which compilers get wrong.
// An idle workgroup goes round its loop no times.
#define INLINE static inline __attribute__((always_inline))
#define UNROLL(i, count) _Pragma("unroll") for (uint i = 0; i < (count); ++i)
#define NO_UNROLL _Pragma("unroll 1")
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define ROUND_UP(a, b) (CEIL_DIV(a, b) * (b))
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define ELEMENT(vector, i) ((i) == 0 ? (vector).x : (i) == 1 ? (vector).y : (i) == 2 ? (vector).z : (vector).w)
#define THREAD ((uint)get_local_id(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define kEachByte 0x01010101U

#include "interface.h"
#include "parts/extensions.cl"

typedef struct {
  uint first_group[3];  // the host cuts a grid that is too large or too slow into several launches
  ARGUMENTS args;
  uint padding[29 - sizeof(ARGUMENTS) / 4];
} Launch;

// OpenCL C has no global variables, so this goes to every function. No launch reads a word that it writes, so reads and
// writes have separate, restricted views.
typedef struct {
  const global uint* table;
  const global uint* work;
  global uint* results;
  const global uint* data;
  global uint* new_data;
  uint3 group;
  ARGUMENTS args;

  // A kernel sets these if it includes the part that uses them.
  local uint4* exchanged;  // reduce.cl
  local uint* shares;      // group_reduce.cl
  local uint2* book;       // weights.cl
} Call;

// An image cannot be a member. This one shows `data`, a quad in each pixel.
#ifdef IMAGES
#define AND_IMAGE_PARAMETER , read_only image1d_buffer_t image
#define AND_IMAGE , image
#else
#define AND_IMAGE_PARAMETER
#define AND_IMAGE
#endif

#ifndef TABLE_ACCESS
#define TABLE_ACCESS const
#endif

#define KERNEL                                                                                             \
  kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) PINNED_SUBGROUP void run(                    \
      TABLE_ACCESS global uint* restrict table, const global uint* restrict work, global uint* restrict results, \
      const global uint* restrict data, global uint* restrict new_data, const Launch launch AND_IMAGE_PARAMETER)

// A kernel's first statement.
#define OPEN_CALL(c)                                                                                         \
  const uint3 first_group = (uint3)(launch.first_group[0], launch.first_group[1], launch.first_group[2]);    \
  const uint3 own_group = (uint3)((uint)get_group_id(0), (uint)get_group_id(1), (uint)get_group_id(2));      \
  Call call = {table, work, results, data, new_data, first_group + own_group, launch.args, 0, 0, 0}, *const c = &call

// Other views of a buffer of words.
#define FLOATS(words) ((const global float*)(words))
#define PAIRS_OF(words) ((const global uint2*)(words))
#define QUADS(words) ((const global uint4*)(words))
#define NEW_FLOATS(words) ((global float*)(words))
#define NEW_PAIRS(words) ((global uint2*)(words))
#define NEW_QUADS(words) ((global uint4*)(words))

// These order floats by magnitude, with infinity above every number and NaN above that. fmax would drop a NaN.
INLINE uint magnitude_bits(float4 x) {
  uint4 bits = as_uint4(x) & 0x7fffffffU;
  return max(max(bits.x, bits.y), max(bits.z, bits.w));
}
INLINE bool is_finite(float x) { return (as_uint(x) & 0x7fffffffU) < 0x7f800000U; }
INLINE float finite_or_nan(float x) { return is_finite(x) ? x : as_float(0x7fc00000U); }

// Some compilers make `dot` a call.
INLINE float add_dot(float sum, float4 a, float4 b) { return sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

INLINE float sigmoid(float x) { return is_finite(x) ? 1 / (1 + exp(-fmax(x, -80.0F))) : finite_or_nan(x); }

// x * sigmoid(y), where y is infinite only if x is huge.
INLINE float swish(float x, float y) { return x / (1 + exp(-clamp(y, -80.0F, 80.0F))); }

INLINE float activate(float x) { return swish(x, ACTIVATION == kSilu ? x : 1.5957691216F * (x + 0.044715F * x * x * x)); }

// What fp16 cannot hold becomes infinite.
INLINE uint pack_halves(float2 x) { return half_bits(x.x) | half_bits(x.y) << 16; }
INLINE float4 unpack_halves(uint2 halves) {
  return (float4)(low_half(halves.x), low_half(halves.x >> 16), low_half(halves.y), low_half(halves.y >> 16));
}

INLINE uint pack_low_bytes(uint4 words) { return (words.x & 255) | (words.y & 255) << 8 | (words.z & 255) << 16 | words.w << 24; }
INLINE float4 unpack_bytes(uint bytes) { return convert_float4(as_int4((uint4)(bytes) << (uint4)(24, 16, 8, 0)) >> 24); }

INLINE StepChunk step_chunk(const Call* c, uint chunks, uint index) {
  uint4 words = QUADS(c->table)[chunks / 4 + index];
  StepChunk chunk = {words.x, words.y, words.z, words.w};
  return chunk;
}

INLINE StepRow step_row(const Call* c, uint rows, uint index) {
  uint4 words = QUADS(c->table)[rows / 4 + index];
  StepRow row = {words.x, words.y, words.z, words.w};
  return row;
}

// Over up to SUBGROUP neighbouring threads.
INLINE float shuffled_sum(float x, const uint lanes) {
  UNROLL(step, 7) if (1U << step < lanes) x += as_float(shuffle_xor(as_uint(x), 1U << step));
  return x;
}

INLINE uint shuffled_max(uint x, const uint lanes) {
  UNROLL(step, 7) if (1U << step < lanes) x = max(x, shuffle_xor(x, 1U << step));
  return x;
}
