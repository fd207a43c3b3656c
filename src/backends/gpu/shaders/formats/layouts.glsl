// Reads a slice of the format that FORMAT_LAYOUT names.
struct Layout {
  uint slices, shorts, words, codes_at, code_words, extras;
};
#define LAYOUT(format, slices, shorts, words, codes_at, code_words, extras) \
  const Layout kLayout##format = Layout(slices, shorts, words, codes_at, code_words, extras);
#include "formats/layouts.inc"

const uint kBlockSlices = FORMAT_LAYOUT.slices, kShorts = FORMAT_LAYOUT.shorts, kExtras = FORMAT_LAYOUT.extras;
const uint kCodesAt = FORMAT_LAYOUT.codes_at, kCodeWords = FORMAT_LAYOUT.code_words;
const bool kHasHeadQuad = kShorts == 2 && kCodesAt == 3;

// Which of a block's words a slice shares.
#if defined(Q2_K)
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
const uint kBlockWords = kHeadWords + FORMAT_LAYOUT.words * kTileRows;

// One row's slice as it lies in memory. Nothing is computed from it until `expand`, so several can be on their way.
struct Raw {
  uint shorts[2];
  uint codes[kCodeWords];
  uint extras[3];
};

uint short_field(Raw raw, const uint i, uint row) {
  return kHasHeadQuad ? raw.shorts[0] >> 16 * i : raw.shorts[i] >> row % kShortsAWord * (32 / kShortsAWord);
}

void fetch_codes(uint at, uint row, inout Raw raw) {
  const uint in_quads = kCodeWords / 4 * 4, in_runs = kCodeWords / 2 * 2;
  UNROLL(quad, kCodeWords / 4) {
    uvec4 words = data_quads[at / 4 + quad * kTileRows + row];
    UNROLL(i, 4) raw.codes[4 * quad + i] = words[i];
  }
  if (in_runs > in_quads) {
    uvec2 words = data_pairs[(at + in_quads * kTileRows) / 2 + row];
    UNROLL(i, 2) raw.codes[in_quads + i] = words[i];
  }
  if (kCodeWords > in_runs) raw.codes[kCodeWords - 1] = data[at + in_runs * kTileRows + row];
}

Raw fetch(uint tile_at, uint row, uint slice) {
  uint block = tile_at + slice / kBlockSlices * kBlockWords;
  slice %= kBlockSlices;
  Raw raw;
  fetch_codes(block + kHeadWords + (kCodesAt + slice * kCodeWords) * kTileRows, row, raw);
  if (kHasHeadQuad) {
    uvec4 head = data_quads[block / 4 + row];
    raw.shorts[0] = head.x;
    UNROLL(i, 3) raw.extras[i] = head[1 + i];
    return raw;
  }
  UNROLL(i, kShorts) raw.shorts[i] = data[block + (i * kTileRows + row) / kShortsAWord];
#ifdef EXTRA_WORDS
  uint extra_words[kExtras] = {EXTRA_WORDS(slice)};
  UNROLL(i, kExtras) raw.extras[i] = data[block + kHeadWords + extra_words[i] * kTileRows + row];
#endif
  return raw;
}
