// Where a slice's bits lie. The tiles are the CPU's (cpu/formats): a block holds each of its SHORTS 16-bit fields for
// all 16 rows, and then each of its WORDS likewise. A slice has CODE_WORDS of its own, in order from word CODES_AT, and
// shares the EXTRAS that EXTRA_WORDS(slice) lists. A tile of floats is padded to whole slices, and a slice is a block.
//
//                     slices  SHORTS  WORDS  CODES_AT  CODE_WORDS  EXTRAS
#if defined(F32)
#define LAYOUT(F) F(   1,      0,      32,    0,        32,         0)
#elif defined(F16) || defined(BF16)
#define LAYOUT(F) F(   1,      0,      16,    0,        16,         0)
#elif defined(Q4_0) || defined(IQ4_NL) || defined(MXFP4)
#define LAYOUT(F) F(   1,      1,      4,     0,        4,          0)
#elif defined(Q4_1)
#define LAYOUT(F) F(   1,      2,      4,     0,        4,          0)
#elif defined(Q5_0)
#define LAYOUT(F) F(   1,      1,      5,     0,        5,          0)
#elif defined(Q5_1)
#define LAYOUT(F) F(   1,      2,      5,     0,        5,          0)
#elif defined(Q8_0)
#define LAYOUT(F) F(   1,      1,      8,     0,        8,          0)
#elif defined(Q2_K)
#define LAYOUT(F) F(   8,      2,      20,    4,        2,          1)
#define EXTRA_WORDS(slice) slice / 2
#elif defined(Q3_K)
#define LAYOUT(F) F(   8,      1,      27,    3,        3,          2)
#define EXTRA_WORDS(slice) slice / 2 % 2, 2
#elif defined(Q4_K)
#define LAYOUT(F) F(   8,      2,      35,    3,        4,          3)
#define EXTRA_WORDS(slice) 0, 1, 2
#elif defined(Q5_K)
#define LAYOUT(F) F(   8,      2,      43,    3,        5,          3)
#define EXTRA_WORDS(slice) 0, 1, 2
#elif defined(Q6_K)
#define LAYOUT(F) F(   8,      1,      52,    4,        6,          1)
#define EXTRA_WORDS(slice) slice / 2
#elif defined(IQ4_XS)
#define LAYOUT(F) F(   8,      2,      33,    1,        4,          1)
#define EXTRA_WORDS(slice) 0
#elif defined(IQ1_S)
#define LAYOUT(F) F(   8,      1,      12,    0,        1,          1)
#define EXTRA_WORDS(slice) 8 + slice / 2
#elif defined(IQ1_M)
#define LAYOUT(F) F(   8,      0,      14,    0,        1,          3)
#define EXTRA_WORDS(slice) 8 + slice / 2, 12, 13
#elif defined(IQ2_XXS)
#define LAYOUT(F) F(   8,      1,      16,    8,        1,          1)
#define EXTRA_WORDS(slice) slice
#elif defined(IQ2_XS)
#define LAYOUT(F) F(   8,      1,      18,    0,        2,          1)
#define EXTRA_WORDS(slice) 16 + slice / 4
#elif defined(IQ2_S)
#define LAYOUT(F) F(   8,      1,      20,    0,        1,          3)
#define EXTRA_WORDS(slice) 8 + slice, 16 + slice / 4, 18 + slice / 4
#elif defined(IQ3_XXS)
#define LAYOUT(F) F(   8,      1,      24,    0,        2,          1)
#define EXTRA_WORDS(slice) 16 + slice
#elif defined(IQ3_S)
#define LAYOUT(F) F(   8,      1,      27,    0,        2,          3)
#define EXTRA_WORDS(slice) 18 + slice, 16 + slice / 4, 26
#endif

#define DECLARE_LAYOUT(slices, shorts, words, codes_at, code_words, extras) \
  const uint kBlockSlices = slices, kShorts = shorts, kWords = words, kCodesAt = codes_at, kCodeWords = code_words, \
             kExtras = extras;
LAYOUT(DECLARE_LAYOUT)

#ifdef MXFP4
const uint kShortsAWord = 4;  // its short field is a byte
#else
const uint kShortsAWord = 2;
#endif
const uint kHeadWords = kShorts * kTileRows / kShortsAWord;
const uint kBlockWords = kHeadWords + kWords * kTileRows;

// One row's slice as it lies in memory. Nothing is computed from it until `expand`, so several can be on their way.
struct Raw {
  uint shorts[2];
  uint codes[kCodeWords];
  uint extras[3];
};

Raw fetch(uint tile_at, uint row, uint slice) {
  uint block = tile_at + slice / kBlockSlices * kBlockWords;
  uint words = block + kHeadWords + row;
  slice %= kBlockSlices;
  Raw raw;
  UNROLL(i, kShorts) raw.shorts[i] = data[block + (i * kTileRows + row) / kShortsAWord];
  UNROLL(i, kCodeWords) raw.codes[i] = data[words + (kCodesAt + slice * kCodeWords + i) * kTileRows];
#ifdef EXTRA_WORDS
  uint extra_words[kExtras] = {EXTRA_WORDS(slice)};
  UNROLL(i, kExtras) raw.extras[i] = data[words + extra_words[i] * kTileRows];
#endif
  return raw;
}
