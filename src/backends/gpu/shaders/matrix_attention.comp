#version 450
// Attention for prompts, on cooperative matrices. A subgroup takes MATRIX_M queries of one kv head, and LANES of its
// threads take the running softmax of each. The workgroup passes TOKENS keys through shared memory, and then their
// values, while the next are on their way. It makes one of TILES parts of the head, so that the sums fit in registers.
//
// The grid is (runs of a chunk's queries, kv heads * TILES, chunks).
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define ARGUMENTS AttentionArguments
#include "parts/common.glsl"
#include "parts/attention_result.glsl"
#include "parts/cache.glsl"

#define Left coopmat<float16_t, gl_ScopeSubgroup, MATRIX_M, MATRIX_K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, MATRIX_K, MATRIX_N, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, MATRIX_M, MATRIX_N, gl_MatrixUseAccumulator>
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor

const uint kQueries = THREADS / SUBGROUP * MATRIX_M;
const uint kPartEights = kHeadEights / TILES;
const uint kTurns = CEIL_DIV(MATRIX_M * LANES, SUBGROUP);  // queries of a thread
const uint kMyEights = TOKENS / 8 / LANES;                 // of a query's scores

// Lines are padded against bank conflicts. `floats` holds scores, then fadings, and in the end sums.
const uint kPitch = kHeadEights + 1, kFloatPitch = TOKENS / 4 + 1, kHalfPitch = TOKENS / 8 + 1;
shared uvec4 lines[TOKENS * kPitch];
shared uvec4 floats[kQueries * kFloatPitch];
shared uvec4 weights[kQueries * kHalfPitch];

#define KV_HEAD (GROUP.y / TILES)
#define FIRST_EIGHT (GROUP.y % TILES * kPartEights)
#define TEAM_LINE (gl_SubgroupID * MATRIX_M)
#define LANE (gl_SubgroupInvocationID % LANES)
#define LINE (TEAM_LINE + (turn * SUBGROUP + gl_SubgroupInvocationID) / LANES)
#define FOR_MY_QUERIES UNROLL(turn, kTurns) if (LINE < TEAM_LINE + MATRIX_M)
#define ITEM (turn * THREADS + THREAD)
#define FOR_MY(eights) UNROLL(turn, CEIL_DIV(TOKENS * eights, THREADS)) if (TOKENS * eights % THREADS == 0 || ITEM < TOKENS * eights)

StepChunk chunk;
uint last_position;
Left queries[8 * kHeadEights / MATRIX_K];
Sums sums[8 * kPartEights / MATRIX_N];
uvec4 coming[CEIL_DIV(TOKENS * kHeadEights, THREADS)];
float tops[kTurns], totals[kTurns];

// Past the chunk's end, lines repeat its last token.
uint chunk_query(uint line) { return GROUP.x * kQueries + line; }
uint token_of(uint line) { return min(chunk_query(line) / args.group, chunk.rows - 1); }
uint step_query(uint line) {
  return ((chunk.first_row + token_of(line)) * args.kv_heads + KV_HEAD) * args.group + chunk_query(line) % args.group;
}

void request(uint first, uint offset, uint first_eight, const uint eights, const uint in_bytes) {
  uint at = keys_at(GROUP.z, KV_HEAD, first) + offset;
  FOR_MY(eights) coming[turn] = load_nth_eight(at, min(first + ITEM / eights, last_position), first_eight + ITEM % eights, in_bytes);
}

void put(const uint eights, const uint in_bytes) {
  barrier();
  FOR_MY(eights) {
    lines[ITEM / eights * kPitch + ITEM % eights] = in_bytes == 0 ? coming[turn] : encode_eight(decode_eight(coming[turn], 1), 0);
  }
  barrier();
}

void read_queries() {
  UNROLL(run, CEIL_DIV(kQueries, TOKENS)) {
    FOR_MY(kHeadEights) {
      uint at = args.q + step_query(run * TOKENS + ITEM / kHeadEights) * WIDTH, quad = 2 * (ITEM % kHeadEights);
      coming[turn] = encode_eight(mat2x4(work_quad(at, quad_columns(quad)), work_quad(at, quad_columns(quad + 1))), 0);
    }
    put(kHeadEights, 0);
    if (TEAM_LINE / TOKENS != run) continue;
    UNROLL(i, 8 * kHeadEights / MATRIX_K) coopMatLoad(queries[i], lines, TEAM_LINE % TOKENS * kPitch + i * MATRIX_K / 8, kPitch, BY_ROWS);
  }
}

void score() {
  UNROLL(j, TOKENS / MATRIX_N) {
    Sums scores = Sums(0);
    UNROLL(i, 8 * kHeadEights / MATRIX_K) {
      Right keys;
      coopMatLoad(keys, lines, j * MATRIX_N * kPitch + i * MATRIX_K / 8, kPitch, gl_CooperativeMatrixLayoutColumnMajor);
      scores = coopMatMulAdd(queries[i], keys, scores);
    }
    coopMatStore(scores, floats, TEAM_LINE * kFloatPitch + j * MATRIX_N / 4, kFloatPitch, BY_ROWS);
  }
  subgroupBarrier();
}

// A matrix's elements have no known places, so each query's fading goes through memory as a whole row.
void weigh(uint first) {
  float fadings[kTurns];
  FOR_MY_QUERIES {
    uint least = first_visible(chunk.position + token_of(LINE)), most = last_visible(chunk, token_of(LINE));
    vec4 scores[2 * kMyEights];
    float top = tops[turn];
    UNROLL(i, 2 * kMyEights) {
      uint quad = 2 * kMyEights * LANE + i;
      vec4 found = uintBitsToFloat(floats[LINE * kFloatPitch + quad]) * (args.scale * 1.4426950409);
      UNROLL(k, 4) scores[i][k] = first + 4 * quad + k - least <= most - least ? finite_or_nan(found[k]) : 3 * kLeastScore;
      top = max(max(top, max(scores[i].x, scores[i].y)), max(scores[i].z, scores[i].w));
    }
    UNROLL(step, 3) if (1U << step < LANES) top = max(top, subgroupShuffleXor(top, 1U << step));
    fadings[turn] = exp2(tops[turn] - top);
    tops[turn] = top;
    totals[turn] *= fadings[turn];
    UNROLL(i, kMyEights) {
      vec4 low = exp2(scores[2 * i] - top), high = exp2(scores[2 * i + 1] - top);
      totals[turn] += dot(low + high, vec4(1));
      weights[LINE * kHalfPitch + kMyEights * LANE + i] =
          uvec4(packHalf2x16(low.xy), packHalf2x16(low.zw), packHalf2x16(high.xy), packHalf2x16(high.zw));
    }
  }
  subgroupBarrier();
  FOR_MY_QUERIES UNROLL(i, CEIL_DIV(MATRIX_N / 4, LANES)) floats[LINE * kFloatPitch + i * LANES + LANE] = uvec4(floatBitsToUint(fadings[turn]));
}

void add_values() {
  Sums fading;
  coopMatLoad(fading, floats, TEAM_LINE * kFloatPitch, kFloatPitch, BY_ROWS);
  UNROLL(j, 8 * kPartEights / MATRIX_N) sums[j] = sums[j] * fading;
  UNROLL(i, TOKENS / MATRIX_K) {
    Left shares;
    coopMatLoad(shares, weights, TEAM_LINE * kHalfPitch + i * MATRIX_K / 8, kHalfPitch, BY_ROWS);
    UNROLL(j, 8 * kPartEights / MATRIX_N) {
      Right values;
      coopMatLoad(values, lines, i * MATRIX_K * kPitch + j * MATRIX_N / 8, kPitch, BY_ROWS);
      sums[j] = coopMatMulAdd(shares, values, sums[j]);
    }
  }
}

void write_results() {
  FOR_MY_QUERIES totals[turn] = lanes_sum(totals[turn], LANES);
  UNROLL(j, 8 * kPartEights / MATRIX_N) {
    subgroupBarrier();
    coopMatStore(sums[j], floats, TEAM_LINE * kFloatPitch, kFloatPitch, BY_ROWS);
    subgroupBarrier();
    FOR_MY_QUERIES UNROLL(i, MATRIX_N / LANES) {
      uint place = i * LANES + LANE, column = 8 * FIRST_EIGHT + j * MATRIX_N + place;
      if (column >= WIDTH || chunk_query(LINE) >= chunk.rows * args.group) continue;
      write_attention(step_query(LINE), column, uintBitsToFloat(floats[LINE * kFloatPitch + place / 4][place % 4]) / totals[turn]);
    }
  }
}

void main() {
  chunk = step_chunk(args.chunks, GROUP.z);
  if (chunk_query(0) >= chunk.rows * args.group) return;
  last_position = last_visible(chunk, token_of(kQueries - 1));
  uint begin = first_visible(chunk.position + token_of(0)) / TOKENS * TOKENS;  // so a run of keys lies in one page

  read_queries();
  UNROLL(j, 8 * kPartEights / MATRIX_N) sums[j] = Sums(0);
  UNROLL(turn, kTurns) tops[turn] = kLeastScore;
  UNROLL(turn, kTurns) totals[turn] = 0;
  request(begin, 0, 0, kHeadEights, BYTE_KEYS);
  [[dont_unroll]] for (uint first = begin; first <= last_position; first += TOKENS) {
    put(kHeadEights, BYTE_KEYS);
    request(first, kKeyWords, FIRST_EIGHT, kPartEights, BYTE_VALUES);
    score();
    weigh(first);
    put(kPartEights, BYTE_VALUES);
    if (first + TOKENS <= last_position) request(first + TOKENS, 0, 0, kHeadEights, BYTE_KEYS);
    add_values();
  }
  write_results();
}
