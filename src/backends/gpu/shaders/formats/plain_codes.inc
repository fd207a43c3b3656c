// Formats whose codes are numbers of kCodeWords bits. cpu/formats/plain_codes.h has their order.

// From each byte, `count` bits from bit `from`, moved to bit `to`.
INLINE uint byte_bits(uint word, uint from, const uint count, const uint to) {
  return (from >= to ? word >> (from - to) : word << (to - from)) & (((1U << count) - 1) << to) * kEachByte;
}

// Codes around a zero go to the top of their bytes, where flipping one bit subtracts it.
const uint kLift = kHasMinimums ? 0 : 8 - kCodeWords;

INLINE Slice decode_codes(Raw raw) {
  const uint bits = kCodeWords, whole = 8 / bits * bits, spare = 8 - whole;
  Slice result;
  UNROLL(quad, 8) {
    result.codes[quad] = quad < whole ? byte_bits(raw.codes[quad % bits], quad / bits * bits, bits, kLift) : 0;
  }
  UNROLL(word, spare > 0 ? bits : 0) {
    uint quad = whole + word * spare / bits, to = word * spare % bits, count = min(spare, bits - to);
    result.codes[min(quad, 7U)] |= byte_bits(raw.codes[word], whole, count, to + kLift);
    if (count < spare) result.codes[min(quad + 1, 7U)] |= byte_bits(raw.codes[word], whole + count, spare - count, kLift);
  }
  UNROLL(quad, kLift > 0 ? 8 : 0) result.codes[quad] ^= 128 * kEachByte;
  return result;
}

INLINE Slice expand(BOOK_PARAMETERS Raw raw, uint row, uint slice) {
  slice %= kBlockSlices;
  Slice result = decode_codes(raw);
#ifdef FLOAT_SCALES
  float scale = uintBitsToFloat(raw.extras[0]);
#else
  float scale = half_field(raw, 0, row) * (1.0F / (1U << kLift));
#endif

#if defined(Q4_0) || defined(Q5_0) || defined(Q8_0)
  result.scales[0] = scale;
#elif defined(FLOAT_SCALES)
  result.scales[0] = scale;
  result.minimums[0] = (kCodeWords == 4 ? 8 * scale : 0.0F) - uintBitsToFloat(raw.extras[1]);
#elif defined(A4_64H)
  result.scales[0] = scale;
  result.minimums[0] = 8 * scale - half_field(raw, 1, row);
#elif defined(Q4_1) || defined(Q5_1)
  result.scales[0] = scale;
  result.minimums[0] = -half_field(raw, 1, row);
#elif defined(Q2_K)
  uint fields = raw.extras[0] >> slice % 2 * 16;
  UNROLL(i, 2) {
    result.scales[i] = scale * float(fields >> 8 * i & 15);
    result.minimums[i] = half_field(raw, 1, row) * float(fields >> (8 * i + 4) & 15);
  }
#elif defined(Q3_K)
  uint low = raw.extras[0] >> (slice % 2 * 16 + slice / 4 * 4), high = raw.extras[1] >> (slice % 2 * 16 + slice / 2 * 2);
  UNROLL(i, 2) result.scales[i] = scale * (float((low >> 8 * i & 15) | (high >> 8 * i & 3) << 4) - 32);
#elif defined(Q4_K) || defined(Q5_K)
  uint shift = slice % 4 * 8;
  uint scales = raw.extras[0] >> shift, minimums = raw.extras[1] >> shift, low = raw.extras[2] >> shift;
  result.scales[0] = scale * float(slice < 4 ? scales & 63 : (low & 15) | (scales >> 2 & 48));
  result.minimums[0] = half_field(raw, 1, row) * float(slice < 4 ? minimums & 63 : (low >> 4 & 15) | (minimums >> 2 & 48));
#elif defined(Q6_K)
  UNROLL(i, 2) result.scales[i] = scale * float(int(raw.extras[0] << (24 - slice % 2 * 16 - 8 * i)) >> 24);
#endif
  return completed(result);
}
