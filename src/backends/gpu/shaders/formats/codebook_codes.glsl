// Formats that look their codes up. gpu/codebooks.cpp makes the books.
#if defined(IQ1_S) || defined(IQ1_M) || defined(IQ2_S)
#define BOOK_WORDS 2048
#elif defined(IQ2_XS)
#define BOOK_WORDS 1024
#elif defined(IQ2_XXS) || defined(IQ3_S)
#define BOOK_WORDS 512
#else
#define BOOK_WORDS 256
#endif

#if defined(IQ2_XXS) || defined(IQ2_XS) || defined(IQ2_S)
#define IQ2
shared uvec2 book[BOOK_WORDS / 2];
void load_book(uint at) {
  for (uint i = THREAD; i < BOOK_WORDS / 2; i += THREADS) book[i] = table_pairs[at / 2 + i];
}
#else
shared uint book[BOOK_WORDS];
void load_book(uint at) {
  for (uint i = THREAD; i < BOOK_WORDS; i += THREADS) book[i] = table[at + i];
}
#endif

// Byte `i` of `bytes`, under field `i` of `tops`.
uint book_index(uint bytes, uint tops, const uint i, const uint top_bits) {
  return (bytes >> 8 * (i % 4) & 255) | (tops >> i * top_bits & ((1U << top_bits) - 1)) << 8;
}

// No magnitude is zero, so negating one carries nothing into the next.
uint with_signs(uint magnitudes, uint signs, const uint quad) {
  uint ones = signs >> (quad / 2 + quad % 2 * 4) & kEachByte;
  return (magnitudes ^ ones * 255) + ones;
}

// See ParitySigns in cpu/formats/codebook_codes.h. The low four bits of `sums` are a field of their own.
uint parity_signs(uint sums) { return sums ^ (sums >> 4 | sums << 28); }

float odd_scale(uint field) { return float(2 * field + 1); }

#if defined(IQ1_S) || defined(IQ1_M)
// An entry has eight levels in nibbles. Each stands for 8 * (level - 1), shifted up or down by one.
void decode_eight(uint entry, bool down, const uint i, inout Slice result) {
  UNROLL(j, 2) {
    uint levels = entry >> 4 * j & 3 * kEachByte;
    result.codes[2 * i + j] = (8 * levels + (down ? 119 : 121) * kEachByte) ^ 128 * kEachByte;
  }
}
#elif defined(IQ2)
void decode_eights(uint bytes, uint tops, const uint top_bits, uint signs, inout Slice result) {
  UNROLL(i, 4) {
    uvec2 entry = book[book_index(bytes, tops, i, top_bits)];
    UNROLL(j, 2) result.codes[2 * i + j] = with_signs(entry[j], signs, 2 * i + j);
  }
}
#elif defined(IQ3_XXS) || defined(IQ3_S)
void decode_fours(Raw raw, uint tops, const uint top_bits, uint signs, inout Slice result) {
  UNROLL(i, 8) result.codes[i] = with_signs(book[book_index(raw.codes[i / 4], tops, i, top_bits)], signs, i);
}
#else
// A byte's entry has the value of its low nibble in byte 0, and that of its high one in byte 2.
void decode_nibbles(Raw raw, inout Slice result) {
  UNROLL(i, 4) {
    uint bytes = raw.codes[i];
    uint first = book[bytes & 255] | book[bytes >> 8 & 255] << 8, second = book[bytes >> 16 & 255] | book[bytes >> 24] << 8;
    result.codes[i] = (first & 0xffffU) | second << 16;
    result.codes[4 + i] = first >> 16 | (second & 0xffff0000U);
  }
}
#endif

void decode(Raw raw, uint row, uint slice, out Slice result) {
#if defined(IQ4_NL)
  decode_nibbles(raw, result);
  result.scales[0] = half_field(raw, 0, row);
#elif defined(IQ4_XS)
  decode_nibbles(raw, result);
  uint field = (raw.extras[0] >> 4 * slice & 15) | (short_field(raw, 1, row) >> 2 * slice & 3) << 4;
  result.scales[0] = half_field(raw, 0, row) * (float(field) - 32);
#elif defined(MXFP4)
  decode_nibbles(raw, result);
  int exponent = int(short_field(raw, 0, row) & 255);
  result.scales[0] = intBitsToFloat(max((exponent - 1) << 23, (exponent + 1) << 21));
#elif defined(IQ1_S)
  uint fields = raw.extras[0] >> slice % 2 * 16;
  UNROLL(i, 4) decode_eight(book[book_index(raw.codes[0], fields, i, 3)], (fields & 0x8000U) != 0, i, result);
  result.scales[0] = half_field(raw, 0, row) / 8 * odd_scale(fields >> 12 & 7);
#elif defined(IQ1_M)
  UNROLL(i, 4) {
    uint index = book_index(raw.codes[0], raw.extras[0] >> slice % 2 * 16, i, 4);
    decode_eight(book[index % 2048], index >= 2048, i, result);
  }
  uint nibbles = (raw.extras[1] >> 12 & 0x000f000fU) | (raw.extras[2] >> 4 & 0x0f000f00U);
  uint fields = (slice < 4 ? raw.extras[1] : raw.extras[2]) >> (slice / 2 % 2 * 16 + slice % 2 * 6);
  UNROLL(i, 2) result.scales[i] = unpackHalf2x16(nibbles | nibbles >> 12).x / 8 * odd_scale(fields >> 3 * i & 7);
#elif defined(IQ2_XXS)
  decode_eights(raw.codes[0], 0, 0, parity_signs(raw.extras[0]), result);
  result.scales[0] = half_field(raw, 0, row) / 8 * odd_scale(raw.extras[0] & 15);
#elif defined(IQ2_XS)
  decode_eights(raw.codes[0], raw.codes[1], 1, parity_signs(raw.codes[1]), result);
  UNROLL(i, 2) result.scales[i] = half_field(raw, 0, row) / 8 * odd_scale(raw.extras[0] >> (slice % 4 * 8 + 4 * i) & 15);
#elif defined(IQ2_S)
  decode_eights(raw.codes[0], raw.extras[1] >> slice % 4 * 8, 2, raw.extras[0], result);
  UNROLL(i, 2) result.scales[i] = half_field(raw, 0, row) / 8 * odd_scale(raw.extras[2] >> (slice % 4 * 8 + 4 * i) & 15);
#elif defined(IQ3_XXS)
  decode_fours(raw, 0, 0, parity_signs(raw.extras[0]), result);
  result.scales[0] = half_field(raw, 0, row) / 2 * odd_scale(raw.extras[0] & 15);
#elif defined(IQ3_S)
  decode_fours(raw, raw.extras[1] >> slice % 4 * 8, 1, raw.extras[0], result);
  result.scales[0] = half_field(raw, 0, row) * odd_scale(raw.extras[2] >> 4 * slice & 15);
#endif
}
