// The plain and integer-dot tiers of matmul. A team is 16 threads, one for each row of a tile. Shared memory holds a
// plane for each quad of a step, so that neighbours read neighbouring words.

shared uvec4 weight_planes[DEPTH * kSliceQuads][kRows];
shared uvec4 input_planes[DEPTH * kSliceQuads][kTokens + 1];

float sums[TOKENS * TILES];

uint my_row(uint tile) { return TEAM_ROW + tile * kTileRows + THREAD % kTileRows; }

void put_input(uint token, uint quad, uvec4 words) { input_planes[quad][token] = words; }

#ifdef BYTE_INPUTS
shared vec2 weight_scale_planes[kHalvesDiffer && kHasMinimums ? 2 * DEPTH : DEPTH][kRows];
shared vec2 input_scale_planes[DEPTH][kTokens];

void put_weights(uint row, uint slice, Slice weights) {
  UNROLL(i, 2) {
    weight_planes[2 * slice + i][row] =
        uvec4(weights.codes[4 * i], weights.codes[4 * i + 1], weights.codes[4 * i + 2], weights.codes[4 * i + 3]);
  }
  weight_scale_planes[slice][row] = vec2(weights.scales[0], kHalvesDiffer ? weights.scales[1] : weights.minimums[0]);
  if (kHalvesDiffer && kHasMinimums) weight_scale_planes[DEPTH + slice][row] = vec2(weights.minimums[0], weights.minimums[1]);
}

Slice get_weights(uint row, uint slice) {
  Slice weights;
  UNROLL(i, 2) {
    uvec4 codes = weight_planes[2 * slice + i][row];
    UNROLL(j, 4) weights.codes[4 * i + j] = codes[j];
  }
  vec2 scales = weight_scale_planes[slice][row];
  vec2 minimums = kHalvesDiffer && kHasMinimums ? weight_scale_planes[DEPTH + slice][row] : scales.yy;
  UNROLL(i, 2) {
    weights.scales[i] = scales[i];
    weights.minimums[i] = minimums[i];
  }
  return weights;
}

void put_input_scales(uint token, uint slice, vec2 scales) { input_scale_planes[slice][token] = scales; }

void multiply() {
  [[dont_unroll]] for (uint slice = 0; slice < DEPTH; ++slice) {
    Slice weights[TILES];
    UNROLL(t, TILES) weights[t] = get_weights(my_row(t), slice);
    UNROLL(i, TOKENS) {
      uvec4 low = input_planes[2 * slice][TEAM_TOKEN + i], high = input_planes[2 * slice + 1][TEAM_TOKEN + i];
      vec2 scales = input_scale_planes[slice][TEAM_TOKEN + i];
      UNROLL(t, TILES) sums[i * TILES + t] = add_product(sums[i * TILES + t], weights[t], low, high, scales);
    }
  }
}
#else
void put_weights(uint row, uint slice, Slice weights) {
  UNROLL(i, 8) weight_planes[8 * slice + i][row] = floatBitsToUint(weight_quad(weights, i));
}

void put_input_scales(uint token, uint slice, vec2 scales) {}

void multiply() {
  [[dont_unroll]] for (uint quad = 0; quad < 8 * DEPTH; ++quad) {
    vec4 weights[TILES];
    UNROLL(t, TILES) weights[t] = uintBitsToFloat(weight_planes[quad][my_row(t)]);
    UNROLL(i, TOKENS) {
      vec4 x = uintBitsToFloat(input_planes[quad][TEAM_TOKEN + i]);
      UNROLL(t, TILES) UNROLL(j, 4) sums[i * TILES + t] = fma(weights[t][j], x[j], sums[i * TILES + t]);
    }
  }
}
#endif

void start() { UNROLL(i, TOKENS * TILES) sums[i] = 0; }

void finish() {
  UNROLL(result, TILES / kTilesAResult) {
    const uint t = result * kTilesAResult;
    Target target = target_of(first_tile() + my_row(t) / kTileRows, THREAD % kTileRows);
    UNROLL(i, TOKENS) if (TEAM_TOKEN + i < token_count) {
      vec2 pair = vec2(sums[i * TILES + t], sums[i * TILES + t + kTilesAResult - 1]);
      write_result(target, token_outputs[TEAM_TOKEN + i], pair * token_factor(TEAM_TOKEN + i));
    }
  }
}
