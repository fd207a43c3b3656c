// The weight format that a kernel is compiled for, in the language that GLSL and OpenCL C share. It gives:
//
//   fetch(tile, row, slice)  asks for 32 weights
//   expand(raw, row, slice)  turns them into a Slice
//   weight_quad(slice, i)    four of them as floats
//
// Whoever includes this defines the layout's constants, and the ways to memory: DATA_WORD, DATA_PAIR, DATA_QUAD,
// BOOK_WORD and BOOK_PAIR. DATA_PARAMETERS and BOOK_PARAMETERS are what a function needs to use those.
#if defined(A4_32) || defined(A4_64) || defined(A4_128) || defined(A8_32) || defined(A8_64)
#define FLOAT_SCALES
#endif
#include "formats/fetch.inc"

#if defined(F32) || defined(F16) || defined(BF16)
#define FLOAT_WEIGHTS
#define Slice Raw
const bool kHasMinimums = false;

INLINE Slice expand(BOOK_PARAMETERS Raw raw, uint row, uint slice) { return raw; }

INLINE vec4 floats_of(uint a, uint b, uint c, uint d) {
  return vec4(uintBitsToFloat(a), uintBitsToFloat(b), uintBitsToFloat(c), uintBitsToFloat(d));
}

INLINE vec4 weight_quad(Slice slice, const uint i) {
#if defined(F32)
  return floats_of(slice.codes[4 * i], slice.codes[4 * i + 1], slice.codes[4 * i + 2], slice.codes[4 * i + 3]);
#elif defined(F16)
  return unpack_halves(uvec2(slice.codes[2 * i], slice.codes[2 * i + 1]));
#else
  uint first = slice.codes[2 * i], second = slice.codes[2 * i + 1];
  return floats_of(first << 16, first & 0xffff0000U, second << 16, second & 0xffff0000U);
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

#if defined(Q4_1) || defined(Q5_1) || defined(Q2_K) || defined(Q4_K) || defined(Q5_K) || defined(A4_64H) || defined(FLOAT_SCALES)
const bool kHasMinimums = true;
#else
const bool kHasMinimums = false;
#endif

INLINE float half_field(Raw raw, const uint i, uint row) { return low_half(short_field(raw, i, row)); }

// Fills in the scales and minimums that the format does not have.
INLINE Slice completed(Slice result) {
  if (!kHasMinimums) result.minimums[0] = result.minimums[1] = 0;
  if (!kHalvesDiffer) result.scales[1] = result.scales[0];
  if (!kHalvesDiffer) result.minimums[1] = result.minimums[0];
  return result;
}

#ifdef BOOK_WORDS
#include "formats/codebook_codes.inc"
#else
#include "formats/plain_codes.inc"
#endif

INLINE vec4 weight_quad(Slice slice, const uint i) {
  vec4 scaled = unpack_bytes(slice.codes[i]) * slice.scales[i / 4];
  return kHasMinimums ? scaled - slice.minimums[i / 4] : scaled;
}
#endif

const uint kTileWords = CEIL_DIV(WIDTH, kSliceColumns) / kBlockSlices * kBlockWords;
