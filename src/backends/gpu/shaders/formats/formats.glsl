// The weight format that the shader is compiled for. It gives:
//
//   load_book(at)            to be followed by a barrier
//   fetch(tile, row, slice)  asks for 32 weights
//   expand(raw, row, slice)  turns them into a Slice
//   weight_quad(slice, i)    four of them as floats
#include "formats/layouts.glsl"

#if defined(F32) || defined(F16) || defined(BF16)
#define FLOAT_WEIGHTS
#define Slice Raw
const bool kHasMinimums = false;

Slice expand(Raw raw, uint row, uint slice) { return raw; }

vec4 weight_quad(Slice slice, const uint i) {
#if defined(F32)
  return uintBitsToFloat(uvec4(slice.codes[4 * i], slice.codes[4 * i + 1], slice.codes[4 * i + 2], slice.codes[4 * i + 3]));
#elif defined(F16)
  return unpack_halves(uvec2(slice.codes[2 * i], slice.codes[2 * i + 1]));
#else
  uvec2 pairs = uvec2(slice.codes[2 * i], slice.codes[2 * i + 1]);
  return uintBitsToFloat(uvec4(pairs << 16, pairs & 0xffff0000U).xzyw);
#endif
}

#else
// A weight is scale * code - minimum, with the scale and the minimum of its half of the slice.
struct Slice {
  uint codes[8];  // signed bytes
  float scales[2];
  float minimums[2];
};

#if defined(Q2_K) || defined(Q3_K) || defined(Q6_K) || defined(IQ1_M) || defined(IQ2_XS) || defined(IQ2_S)
const bool kHalvesDiffer = true;
#else
const bool kHalvesDiffer = false;
#endif

#if defined(Q4_1) || defined(Q5_1) || defined(Q2_K) || defined(Q4_K) || defined(Q5_K)
const bool kHasMinimums = true;
#else
const bool kHasMinimums = false;
#endif

float half_field(Raw raw, const uint i, uint row) { return unpackHalf2x16(short_field(raw, i, row)).x; }

#if defined(IQ1_S) || defined(IQ1_M) || defined(IQ2_XXS) || defined(IQ2_XS) || defined(IQ2_S) || defined(IQ3_XXS) || \
    defined(IQ3_S) || defined(IQ4_NL) || defined(IQ4_XS) || defined(MXFP4)
#include "formats/codebook_codes.glsl"
#else
#include "formats/plain_codes.glsl"
#endif

Slice expand(Raw raw, uint row, uint slice) {
  Slice result;
  decode(raw, row, slice % kBlockSlices, result);
  if (!kHasMinimums) result.minimums[0] = result.minimums[1] = 0;
  if (!kHalvesDiffer) result.scales[1] = result.scales[0];
  if (!kHalvesDiffer) result.minimums[1] = result.minimums[0];
  return result;
}

vec4 weight_quad(Slice slice, const uint i) {
  vec4 scaled = unpack_bytes(slice.codes[i]) * slice.scales[i / 4];
  return kHasMinimums ? scaled - slice.minimums[i / 4] : scaled;
}
#endif

#ifndef BOOK_WORDS
void load_book(uint at) {}
#endif

const uint kTileWords = CEIL_DIV(WIDTH, kSliceColumns) / kBlockSlices * kBlockWords;
