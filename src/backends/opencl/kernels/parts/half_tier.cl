// The fp16 tier of matmul, for phones, where fp16 has twice the rate and local memory is slow. Every team has its own
// rows, so weights go straight to registers, and all threads read the same input at once.
//
// Codes are divided by 1024 and inputs are below 2^14, so no fp16 sum over a slice can overflow. Scales, minimums and
// the sums over slices are fp32.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

enum { kHalfItems = kTokens * DEPTH * 2 };

// By halves of slices.
typedef struct {
  uint4 inputs[2 * DEPTH][kTokens][2];
  float input_sums[2 * DEPTH][kTokens];
} Stage;

// Eight codes in the inputs' order. A byte in the mantissa of 1 needs no conversion.
INLINE half8 half_codes(uint first, uint second) {
  return as_half8(((uint4)(first, first >> 8, second, second >> 8) & 0x00ff00ffU) ^ 0x3c803c80U) - (half)1.125F;
}

INLINE void put_inputs(const Call* c, const Matmul* m, local Stage* stage, uint first_slice) {
  FOR_MY(kHalfItems) {
    uint token = ITEM / (2 * DEPTH), part = ITEM % (2 * DEPTH);
    float sum = 0;
    UNROLL(i, 2) {
      uint4 words = QUADS(c->work)[m->token_inputs[token] / 4 + first_slice * kSliceQuads + 2 * part + i];
      stage->inputs[part][token][i] = words;
      sum = add_dot(sum, convert_float4(as_half4(words.lo)) + convert_float4(as_half4(words.hi)), (float4)(1));
    }
    if (kHasMinimums) stage->input_sums[part][token] = sum;
  }
}

INLINE void multiply_half(Matmul* m, const local Stage* stage, const Slice* weights, uint slice, const uint side) {
  half8 codes[TILES][2];
  UNROLL(t, TILES) UNROLL(i, 2) codes[t][i] = half_codes(weights[t].codes[4 * side + 2 * i], weights[t].codes[4 * side + 2 * i + 1]);
  UNROLL(token, TOKENS) {
    const local uint4* x = stage->inputs[2 * slice + side][TEAM_TOKEN + token];
    half8 first = as_half8(x[0]), second = as_half8(x[1]);
    UNROLL(t, TILES) {
      half8 a = codes[t][0], b = codes[t][1];
      half2 sum = a.s01 * first.s01 + a.s23 * first.s23 + a.s45 * first.s45 + a.s67 * first.s67 +
                  b.s01 * second.s01 + b.s23 * second.s23 + b.s45 * second.s45 + b.s67 * second.s67;
      m->sums[token][t] += (float)(sum.x + sum.y) * (1024 * weights[t].scales[side]);
      if (kHasMinimums) m->sums[token][t] -= weights[t].minimums[side] * stage->input_sums[2 * slice + side][TEAM_TOKEN + token];
    }
  }
}

INLINE void multiply_all(const Call* c AND_IMAGE_PARAMETER, Matmul* m, local Stage* stage) {
  NO_UNROLL for (uint first_slice = 0; first_slice < m->slices; first_slice += DEPTH) {
    put_inputs(c, m, stage, first_slice);
    BARRIER;
    NO_UNROLL for (uint slice = 0; slice < DEPTH; ++slice) {
      Slice weights[TILES];
      UNROLL(t, TILES) {
        Raw raw = fetch_my_row(c AND_IMAGE, m->weights_at, m->first_tile + TEAM_TILE + t, first_slice + slice);
        weights[t] = expand(c, raw, THREAD % kTileRows, first_slice + slice);
      }
      UNROLL(side, 2) multiply_half(m, stage, weights, slice, side);
    }
    BARRIER;
  }
}
