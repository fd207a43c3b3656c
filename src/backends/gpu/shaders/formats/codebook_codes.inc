// Formats that look their codes up.

// Byte `i` of `bytes`, under field `i` of `tops`.
INLINE uint book_index(uint bytes, uint tops, const uint i, const uint top_bits) {
  return (bytes >> 8 * (i % 4) & 255) | (tops >> i * top_bits & ((1U << top_bits) - 1)) << 8;
}

// No magnitude is zero, so negating one carries nothing into the next.
INLINE uint with_signs(uint magnitudes, uint signs, const uint quad) {
  uint ones = signs >> (quad / 2 + quad % 2 * 4) & kEachByte;
  return (magnitudes ^ ones * 255) + ones;
}

// See ParitySigns in cpu/formats/codebook_codes.h. The low four bits of `sums` are a field of their own.
INLINE uint parity_signs(uint sums) { return sums ^ (sums >> 4 | sums << 28); }

INLINE float odd_scale(uint field) { return float(2 * field + 1); }

// An entry of IQ1 has eight levels in nibbles. Each stands for 8 * (level - 1), shifted up or down by one.
INLINE uint shifted_levels(uint entry, const uint quad, bool down) {
  return (8 * (entry >> 4 * quad & 3 * kEachByte) + (down ? 119 : 121) * kEachByte) ^ 128 * kEachByte;
}

INLINE Slice expand(BOOK_PARAMETERS Raw raw, uint row, uint slice) {
  slice %= kBlockSlices;
  Slice result;
#if defined(IQ4_NL)
  result.scales[0] = half_field(raw, 0, row);
#elif defined(IQ4_XS)
  uint field = (raw.extras[0] >> 4 * slice & 15) | (short_field(raw, 1, row) >> 2 * slice & 3) << 4;
  result.scales[0] = half_field(raw, 0, row) * (float(field) - 32);
#elif defined(MXFP4)
  int exponent = int(short_field(raw, 0, row) & 255);
  result.scales[0] = uintBitsToFloat(uint(max((exponent - 1) * (1 << 23), (exponent + 1) << 21)));
#elif defined(IQ1_S)
  uint tops = raw.extras[0] >> slice % 2 * 16;
  result.scales[0] = half_field(raw, 0, row) / 8 * odd_scale(tops >> 12 & 7);
#elif defined(IQ1_M)
  uint tops = raw.extras[0] >> slice % 2 * 16;
  uint nibbles = (raw.extras[1] >> 12 & 0x000f000fU) | (raw.extras[2] >> 4 & 0x0f000f00U);
  uint fields = (slice < 4 ? raw.extras[1] : raw.extras[2]) >> (slice / 2 % 2 * 16 + slice % 2 * 6);
  UNROLL(i, 2) result.scales[i] = low_half(nibbles | nibbles >> 12) / 8 * odd_scale(fields >> 3 * i & 7);
#elif defined(IQ2_XXS)
  const uint top_bits = 0;
  uint tops = 0, signs = parity_signs(raw.extras[0]);
  result.scales[0] = half_field(raw, 0, row) / 8 * odd_scale(raw.extras[0] & 15);
#elif defined(IQ2_XS)
  const uint top_bits = 1;
  uint tops = raw.codes[1], signs = parity_signs(raw.codes[1]);
  UNROLL(i, 2) result.scales[i] = half_field(raw, 0, row) / 8 * odd_scale(raw.extras[0] >> (slice % 4 * 8 + 4 * i) & 15);
#elif defined(IQ2_S)
  const uint top_bits = 2;
  uint tops = raw.extras[1] >> slice % 4 * 8, signs = raw.extras[0];
  UNROLL(i, 2) result.scales[i] = half_field(raw, 0, row) / 8 * odd_scale(raw.extras[2] >> (slice % 4 * 8 + 4 * i) & 15);
#elif defined(IQ3_XXS)
  const uint top_bits = 0;
  uint tops = 0, signs = parity_signs(raw.extras[0]);
  result.scales[0] = half_field(raw, 0, row) / 2 * odd_scale(raw.extras[0] & 15);
#elif defined(IQ3_S)
  const uint top_bits = 1;
  uint tops = raw.extras[1] >> slice % 4 * 8, signs = raw.extras[0];
  result.scales[0] = half_field(raw, 0, row) * odd_scale(raw.extras[2] >> 4 * slice & 15);
#endif

#if defined(IQ1_S)
  UNROLL(i, 4) {
    uint entry = BOOK_WORD(book_index(raw.codes[0], tops, i, 3));
    UNROLL(j, 2) result.codes[2 * i + j] = shifted_levels(entry, j, (tops & 0x8000U) != 0);
  }
#elif defined(IQ1_M)
  UNROLL(i, 4) {
    uint index = book_index(raw.codes[0], tops, i, 4), entry = BOOK_WORD(index % 2048);
    UNROLL(j, 2) result.codes[2 * i + j] = shifted_levels(entry, j, index >= 2048);
  }
#elif defined(BOOK_OF_PAIRS)
  UNROLL(i, 4) {
    uvec2 entry = BOOK_PAIR(book_index(raw.codes[0], tops, i, top_bits));
    UNROLL(j, 2) result.codes[2 * i + j] = with_signs(j == 0 ? entry.x : entry.y, signs, 2 * i + j);
  }
#elif defined(IQ3_XXS) || defined(IQ3_S)
  UNROLL(i, 8) result.codes[i] = with_signs(BOOK_WORD(book_index(raw.codes[i / 4], tops, i, top_bits)), signs, i);
#else
  // A byte's entry has the value of its low nibble in byte 0, and that of its high one in byte 2.
  UNROLL(i, 4) {
    uint bytes = raw.codes[i];
    uint first = BOOK_WORD(bytes & 255) | BOOK_WORD(bytes >> 8 & 255) << 8;
    uint second = BOOK_WORD(bytes >> 16 & 255) | BOOK_WORD(bytes >> 24) << 8;
    result.codes[i] = (first & 0xffffU) | second << 16;
    result.codes[4 + i] = first >> 16 | (second & 0xffff0000U);
  }
#endif
  return completed(result);
}
