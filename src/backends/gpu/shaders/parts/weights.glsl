// What the shared decoders need from GLSL, for the format that FORMAT_LAYOUT names.
struct Layout {
  uint slices, shorts, words, codes_at, code_words, extras;
};
#define LAYOUT(format, slices, shorts, words, codes_at, code_words, extras) \
  const Layout kLayout##format = Layout(slices, shorts, words, codes_at, code_words, extras);
#include "formats/layouts.inc"

const uint kBlockSlices = FORMAT_LAYOUT.slices, kShorts = FORMAT_LAYOUT.shorts, kWords = FORMAT_LAYOUT.words;
const uint kCodesAt = FORMAT_LAYOUT.codes_at, kCodeWords = FORMAT_LAYOUT.code_words, kExtras = FORMAT_LAYOUT.extras;

// load_book is to be followed by a barrier.
#include "formats/book.inc"
#if defined(BOOK_OF_PAIRS)
shared uvec2 book[BOOK_WORDS / 2];
void load_book(uint at) {
  for (uint i = THREAD; i < BOOK_WORDS / 2; i += THREADS) book[i] = table_pairs[at / 2 + i];
}
#elif defined(BOOK_WORDS)
shared uint book[BOOK_WORDS];
void load_book(uint at) {
  for (uint i = THREAD; i < BOOK_WORDS; i += THREADS) book[i] = table[at + i];
}
#else
void load_book(uint at) {}
#endif

#define INLINE
#define ELEMENT(vector, i) vector[i]
#define DATA_PARAMETERS
#define DATA_WORD(i) data[i]
#define DATA_PAIR(i) data_pairs[i]
#define DATA_QUAD(i) data_quads[i]
#define BOOK_PARAMETERS
#define BOOK_WORD(i) book[i]
#define BOOK_PAIR(i) book[i]

float low_half(uint word) { return unpackHalf2x16(word).x; }

#include "formats/formats.inc"
