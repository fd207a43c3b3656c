// What the shared decoders need from OpenCL C, for the format that FORMAT_LAYOUT names.
#define LAYOUT(format, slices, shorts, words, codes_at, code_words, extras)                                \
  enum { kLayout##format##Slices = slices, kLayout##format##Shorts = shorts, kLayout##format##Words = words, \
         kLayout##format##CodesAt = codes_at, kLayout##format##CodeWords = code_words, kLayout##format##Extras = extras };
#include "formats/layouts.inc"

#define JOINED(a, b) a##b
#define FIELD(layout, name) JOINED(layout, name)
enum {
  kBlockSlices = FIELD(FORMAT_LAYOUT, Slices),
  kShorts = FIELD(FORMAT_LAYOUT, Shorts),
  kWords = FIELD(FORMAT_LAYOUT, Words),
  kCodesAt = FIELD(FORMAT_LAYOUT, CodesAt),
  kCodeWords = FIELD(FORMAT_LAYOUT, CodeWords),
  kExtras = FIELD(FORMAT_LAYOUT, Extras)
};

#include "formats/book.inc"
#ifdef BOOK_WORDS
enum { kBookPairs = BOOK_WORDS / 2 };
#else
enum { kBookPairs = 0 };
#endif
typedef uint2 Book[kBookPairs > 0 ? kBookPairs : 1];

// To be followed by a barrier.
INLINE void load_book(const Call* c) {
  for (uint i = THREAD; i < kBookPairs; i += THREADS) c->book[i] = PAIRS_OF(c->table)[c->args.piece.book / 2 + i];
}

#define DATA_PARAMETERS const Call* c AND_IMAGE_PARAMETER,
#define DATA_WORD(i) c->data[i]
#define DATA_PAIR(i) PAIRS_OF(c->data)[i]
#ifdef IMAGES  // Adreno's first-level cache serves only images.
#define DATA_QUAD(i) read_imageui(image, (int)(i))
#else
#define DATA_QUAD(i) QUADS(c->data)[i]
#endif
#define BOOK_PARAMETERS const Call* c,
#define BOOK_WORD(i) ((const local uint*)c->book)[i]
#define BOOK_PAIR(i) c->book[i]

typedef uint2 uvec2;
typedef uint4 uvec4;
typedef float4 vec4;
#define uvec2(a, b) ((uint2)(a, b))
#define vec4(a, b, c, d) ((float4)(a, b, c, d))
#define float(x) ((float)(x))
#define int(x) ((int)(x))
#define uint(x) ((uint)(x))
#define uintBitsToFloat as_float

#include "formats/formats.inc"
