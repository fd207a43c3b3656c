// The plain and integer-dot tiers of matmul. A workgroup expands its rows into local memory, beside its tokens, while
// the next are on their way. There is a plane for each quad of a step, so that neighbours read neighbouring words.

enum {
  kStepQuads = DEPTH * kSliceQuads,
  kWeightItems = kRows * DEPTH,
  kInputItems = kTokens * kStepQuads,
  kScaleItems = ENCODING == kBytes ? kTokens * DEPTH : 0
};

typedef struct {
  uint4 weights[kStepQuads][kRows];
  uint4 inputs[kStepQuads][kTokens + 1];
#ifdef INTEGER_DOT
  float2 weight_scales[kHalvesDiffer && kHasMinimums ? 2 * DEPTH : DEPTH][kRows];
  float2 input_scales[DEPTH][kTokens];
#endif
} Stage;

// A thread's share of one step's loads.
typedef struct {
  Raw raws[CEIL_DIV(kWeightItems, THREADS)];
  uint4 inputs[CEIL_DIV(kInputItems, THREADS)];
  uint2 input_scales[CEIL_DIV(kTokens * DEPTH, THREADS)];
} Loads;

INLINE uint my_row(uint tile) { return (TEAM_TILE + tile) * kTileRows + THREAD % kTileRows; }

#ifdef INTEGER_DOT
INLINE void put_weights(local Stage* stage, uint row, uint slice, Slice weights) {
  UNROLL(i, 2) {
    stage->weights[2 * slice + i][row] =
        (uint4)(weights.codes[4 * i], weights.codes[4 * i + 1], weights.codes[4 * i + 2], weights.codes[4 * i + 3]);
  }
  stage->weight_scales[slice][row] = (float2)(weights.scales[0], kHalvesDiffer ? weights.scales[1] : weights.minimums[0]);
  if (kHalvesDiffer && kHasMinimums) stage->weight_scales[DEPTH + slice][row] = (float2)(weights.minimums[0], weights.minimums[1]);
}

INLINE Slice get_weights(const local Stage* stage, uint row, uint slice) {
  uint4 low = stage->weights[2 * slice][row], high = stage->weights[2 * slice + 1][row];
  float2 scales = stage->weight_scales[slice][row];
  float2 minimums = kHalvesDiffer && kHasMinimums ? stage->weight_scales[DEPTH + slice][row] : scales.yy;
  Slice weights = {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}, {scales.x, scales.y}, {minimums.x, minimums.y}};
  return weights;
}

INLINE void multiply(Matmul* m, const local Stage* stage) {
  NO_UNROLL for (uint slice = 0; slice < DEPTH; ++slice) {
    Slice weights[TILES];
    UNROLL(t, TILES) weights[t] = get_weights(stage, my_row(t), slice);
    UNROLL(i, TOKENS) {
      uint4 low = stage->inputs[2 * slice][TEAM_TOKEN + i], high = stage->inputs[2 * slice + 1][TEAM_TOKEN + i];
      float2 scales = stage->input_scales[slice][TEAM_TOKEN + i];
      UNROLL(t, TILES) m->sums[i][t] = add_product(m->sums[i][t], &weights[t], low, high, scales);
    }
  }
}
#else
INLINE void put_weights(local Stage* stage, uint row, uint slice, Slice weights) {
  UNROLL(i, 8) stage->weights[8 * slice + i][row] = as_uint4(weight_quad(weights, i));
}

INLINE void multiply(Matmul* m, const local Stage* stage) {
  NO_UNROLL for (uint quad = 0; quad < kStepQuads; ++quad) {
    float4 weights[TILES];
    UNROLL(t, TILES) weights[t] = as_float4(stage->weights[quad][my_row(t)]);
    UNROLL(i, TOKENS) {
      float4 x = as_float4(stage->inputs[quad][TEAM_TOKEN + i]);
      UNROLL(t, TILES) m->sums[i][t] = add_dot(m->sums[i][t], weights[t], x);
    }
  }
}
#endif

INLINE void request(const Call* c AND_IMAGE_PARAMETER, const Matmul* m, Loads* loads, uint first_slice) {
  FOR_MY(kWeightItems) {
    loads->raws[turn] = fetch_my_row(c AND_IMAGE, m->weights_at, m->first_tile + ITEM % kRows / kTileRows, first_slice + ITEM / kRows);
  }
  FOR_MY(kInputItems) {
    loads->inputs[turn] = QUADS(c->work)[m->token_inputs[ITEM / kStepQuads] / 4 + first_slice * kSliceQuads + ITEM % kStepQuads];
  }
  FOR_MY(kScaleItems) {
    loads->input_scales[turn] = PAIRS_OF(c->work)[(m->token_inputs[ITEM / DEPTH] + kScalesAt) / 2 + first_slice + ITEM % DEPTH];
  }
}

INLINE void put_all(const Call* c, const Loads* loads, local Stage* stage, uint first_slice) {
  FOR_MY(kWeightItems) {
    put_weights(stage, ITEM % kRows, ITEM / kRows, expand(c, loads->raws[turn], THREAD % kTileRows, first_slice + ITEM / kRows));
  }
  FOR_MY(kInputItems) stage->inputs[ITEM % kStepQuads][ITEM / kStepQuads] = loads->inputs[turn];
#ifdef INTEGER_DOT
  FOR_MY(kScaleItems) stage->input_scales[ITEM % DEPTH][ITEM / DEPTH] = as_float2(loads->input_scales[turn]);
#endif
}

INLINE void multiply_all(const Call* c AND_IMAGE_PARAMETER, Matmul* m, local Stage* stage) {
  Loads loads;
  if (m->slices > 0) request(c AND_IMAGE, m, &loads, 0);
  NO_UNROLL for (uint first_slice = 0; first_slice < m->slices; first_slice += DEPTH) {
    put_all(c, &loads, stage, first_slice);
    BARRIER;
    if (first_slice + DEPTH < kSlices) request(c AND_IMAGE, m, &loads, first_slice + DEPTH);
    if (TEAM_TOKEN < m->token_count) multiply(m, stage);
    BARRIER;
  }
}
