// The cooperative-matrix tier of matmul: fp16 factors and fp32 sums. A team is a subgroup.

// Lifts small scales out of fp16's subnormals. A weight beyond 1023 overflows, which the tripwire catches.
const float kWeightLift = 64;

// A line of halves for each row and then each token, padded against bank conflicts. In the end the same memory holds
// each team's sums, MATRIX_M tokens and two tiles at a time.
const uint kPitch = 4 * DEPTH + 1;
const uint kSumPitch = 2 * kTileRows / 4 + 1;
const uint kLineQuads = (kRows + kTokens) * kPitch, kSumQuads = THREADS / SUBGROUP * MATRIX_M * kSumPitch;
shared uvec4 lines[kLineQuads > kSumQuads ? kLineQuads : kSumQuads];

const uint kDown = TOKENS / MATRIX_M, kAcross = TILES * kTileRows / MATRIX_N;
coopmat<float, gl_ScopeSubgroup, MATRIX_M, MATRIX_N, gl_MatrixUseAccumulator> sums[kDown * kAcross];

// Columns 0 and 2, then 1 and 3.
uvec2 half_quad(Slice weights, const uint i) {
#ifdef FLOAT_WEIGHTS
  vec4 quad = weight_quad(weights, i) * kWeightLift;
  return uvec2(pack_halves(quad.xz), pack_halves(quad.yw));
#else
  uvec2 halves;
  UNROLL(j, 2) {
    // A byte in the mantissa of 1024 needs no conversion.
    f16vec2 codes = unpackFloat2x16((weights.codes[i] >> 8 * j & 0x00ff00ffU) ^ 0x64806480U) - float16_t(1152);
    f16vec2 scale = f16vec2(weights.scales[i / 4] * kWeightLift);
    halves[j] = packFloat2x16(kHasMinimums ? fma(codes, scale, f16vec2(-weights.minimums[i / 4] * kWeightLift)) : codes * scale);
  }
  return halves;
#endif
}

void put_weights(uint row, uint slice, Slice weights) {
  UNROLL(i, 4) lines[row * kPitch + 4 * slice + i] = uvec4(half_quad(weights, 2 * i), half_quad(weights, 2 * i + 1));
}

void put_input(uint token, uint quad, uvec4 words) { lines[(kRows + token) * kPitch + quad] = words; }
void put_input_scales(uint token, uint slice, vec2 scales) {}

void start() {
  UNROLL(i, kDown * kAcross) sums[i] = coopmat<float, gl_ScopeSubgroup, MATRIX_M, MATRIX_N, gl_MatrixUseAccumulator>(0);
}

void multiply() {
  UNROLL(step, DEPTH * kSliceColumns / MATRIX_K) {
    const uint quad = step * MATRIX_K / 8;
    coopmat<float16_t, gl_ScopeSubgroup, MATRIX_K, MATRIX_N, gl_MatrixUseB> weights[kAcross];
    UNROLL(j, kAcross) {
      coopMatLoad(weights[j], lines, (TEAM_ROW + j * MATRIX_N) * kPitch + quad, kPitch, gl_CooperativeMatrixLayoutColumnMajor);
    }
    UNROLL(i, kDown) {
      coopmat<float16_t, gl_ScopeSubgroup, MATRIX_M, MATRIX_K, gl_MatrixUseA> x;
      coopMatLoad(x, lines, (kRows + TEAM_TOKEN + i * MATRIX_M) * kPitch + quad, kPitch, gl_CooperativeMatrixLayoutRowMajor);
      UNROLL(j, kAcross) sums[i * kAcross + j] = coopMatMulAdd(x, weights[j], sums[i * kAcross + j]);
    }
  }
}

float staged_sum(uint token, uint column) {
  return uintBitsToFloat(lines[(TEAM * MATRIX_M + token) * kSumPitch + column / 4][column % 4]);
}

void finish() {
  const uint columns = 2 * kTileRows / kTilesAResult, across = 2 * kTileRows / MATRIX_N;
  const uint column_turns = CEIL_DIV(columns, SUBGROUP), token_step = CEIL_DIV(SUBGROUP, columns);
  UNROLL(pair, TILES / 2) {
    Target targets[column_turns];
    UNROLL(turn, column_turns) {
      uint column = turn * SUBGROUP + gl_SubgroupInvocationID % columns;
      targets[turn] = target_of(first_tile() + TEAM_ROW / kTileRows + 2 * pair + column / kTileRows, column % kTileRows);
    }
    UNROLL(i, kDown) {
      UNROLL(j, across) {
        coopMatStore(sums[i * kAcross + pair * across + j], lines, TEAM * MATRIX_M * kSumPitch + j * MATRIX_N / 4, kSumPitch,
                     gl_CooperativeMatrixLayoutRowMajor);
      }
      subgroupBarrier();
      UNROLL(step, CEIL_DIV(MATRIX_M, token_step)) UNROLL(turn, column_turns) {
        uint line = step * token_step + gl_SubgroupInvocationID / columns, token = TEAM_TOKEN + i * MATRIX_M + line;
        uint column = turn * SUBGROUP + gl_SubgroupInvocationID % columns;
        if (token >= token_count) continue;
        vec2 found = vec2(staged_sum(line, column), staged_sum(line, column + (kTilesAResult - 1) * kTileRows));
        write_result(targets[turn], token_outputs[token], found * (token_factor(token) / kWeightLift));
      }
      subgroupBarrier();
    }
  }
}
