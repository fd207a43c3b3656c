// Reads a slice from a tile. layouts.inc says where its bits are.
const bool kHasHeadQuad = kShorts == 2 && kCodesAt == 3;

// Which of a block's words a slice shares.
#if defined(FLOAT_SCALES)
#define EXTRA_WORDS(slice) 0, 1
#elif defined(Q2_K)
#define EXTRA_WORDS(slice) slice / 2
#elif defined(Q3_K)
#define EXTRA_WORDS(slice) slice / 2 % 2, 2
#elif defined(Q6_K)
#define EXTRA_WORDS(slice) slice / 2
#elif defined(IQ4_XS)
#define EXTRA_WORDS(slice) 0
#elif defined(IQ1_S)
#define EXTRA_WORDS(slice) 8 + slice / 2
#elif defined(IQ1_M)
#define EXTRA_WORDS(slice) 8 + slice / 2, 12, 13
#elif defined(IQ2_XXS)
#define EXTRA_WORDS(slice) slice
#elif defined(IQ2_XS)
#define EXTRA_WORDS(slice) 16 + slice / 4
#elif defined(IQ2_S)
#define EXTRA_WORDS(slice) 8 + slice, 16 + slice / 4, 18 + slice / 4
#elif defined(IQ3_XXS)
#define EXTRA_WORDS(slice) 16 + slice
#elif defined(IQ3_S)
#define EXTRA_WORDS(slice) 18 + slice, 16 + slice / 4, 26
#endif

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

INLINE uint short_field(Raw raw, const uint i, uint row) {
  return kHasHeadQuad ? raw.shorts[0] >> 16 * i : raw.shorts[i] >> row % kShortsAWord * (32 / kShortsAWord);
}

INLINE Raw fetch(DATA_PARAMETERS uint tile_at, uint row, uint slice) {
  const uint in_quads = kCodeWords / 4 * 4, in_runs = kCodeWords / 2 * 2;
  uint block = tile_at + slice / kBlockSlices * kBlockWords;
  slice %= kBlockSlices;
  uint at = block + kHeadWords + (kCodesAt + slice * kCodeWords) * kTileRows;
  Raw raw;
  UNROLL(quad, kCodeWords / 4) {
    uvec4 words = DATA_QUAD(at / 4 + quad * kTileRows + row);
    UNROLL(i, 4) raw.codes[4 * quad + i] = ELEMENT(words, i);
  }
  if (in_runs > in_quads) {
    uvec2 words = DATA_PAIR((at + in_quads * kTileRows) / 2 + row);
    UNROLL(i, 2) raw.codes[in_quads + i] = i == 0 ? words.x : words.y;
  }
  if (kCodeWords > in_runs) raw.codes[kCodeWords - 1] = DATA_WORD(at + in_runs * kTileRows + row);

  if (kHasHeadQuad) {
    uvec4 head = DATA_QUAD(block / 4 + row);
    raw.shorts[0] = head.x;
    UNROLL(i, 3) raw.extras[i] = ELEMENT(head, 1 + i);
    return raw;
  }
  UNROLL(i, kShorts) raw.shorts[i] = DATA_WORD(block + (i * kTileRows + row) / kShortsAWord);
#ifdef EXTRA_WORDS
  uint extra_words[kExtras] = {EXTRA_WORDS(slice)};
  UNROLL(i, kExtras) raw.extras[i] = DATA_WORD(block + kHeadWords + extra_words[i] * kTileRows + row);
#endif
  return raw;
}
