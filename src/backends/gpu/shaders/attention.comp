#version 450
// Attention with a running softmax. A team holds TOKENS queries of one kv head in registers, and takes four keys at a
// time. Either each team has its own queries, or else all TEAMS of them share the queries and deal out the keys.
// With FUSED every chunk is one row, and this does rope_store's work too.
//
// The grid is (runs of a chunk's queries, kv heads, chunks * splits of the keys).
#define ARGUMENTS AttentionArguments
#include "parts/common.glsl"
#include "parts/attention_result.glsl"
#include "parts/cache.glsl"

const uint kGroupQueries = THREADS / LANES / TEAMS * TOKENS;
const uint kStepKeys = 4 * TEAMS;

shared vec4 team_sums[TEAMS > 1 ? TEAMS * 2 * kHeadEights : 1];
shared vec2 team_weights[TEAMS];  // the top score and the total

uint chunk_index, split, last_position;
StepChunk chunk;
uvec4 keys[4 * kEights], values[4 * kEights];
mat2x4 queries[TOKENS * kEights], sums[TOKENS * kEights];
float tops[TOKENS], totals[TOKENS];

uint my_key(uint first, uint k) { return first + k * TEAMS + THREAD / LANES % TEAMS; }

// Within the chunk, as token * group + head. Past its end, teams repeat the last.
uint my_query(uint q) { return GROUP.x * kGroupQueries + THREAD / LANES / TEAMS * TOKENS + q; }
uint token_of(uint q) { return min(my_query(q) / args.group, chunk.rows - 1); }
uint step_query(uint q) { return ((chunk.first_row + token_of(q)) * args.kv_heads + GROUP.y) * args.group + my_query(q) % args.group; }

#define REQUEST(into, first, offset, in_bytes)                                                      \
  UNROLL(k, 4) {                                                                                    \
    uint position = min(my_key(first, k), last_position);                                           \
    uint at = keys_at(chunk_index, GROUP.y, position) + offset;                                     \
    UNROLL(i, kEights) into[k * kEights + i] = load_eight(at, position, i, in_bytes);               \
  }

void read_queries() {
  UNROLL(q, TOKENS) {
    uint at = args.q + step_query(q) * WIDTH;
    if (FUSED != 0) read_turned_head(at, chunk.first_row, args.q_gain, args.q_epsilon);
    if (FUSED == 0) read_head(at);
    UNROLL(i, kEights) queries[q * kEights + i] = head[i] * (args.scale * 1.4426950409);
    UNROLL(i, kEights) sums[q * kEights + i] = mat2x4(0);
    tops[q] = kLeastScore;
    totals[q] = 0;
  }
}

// The row's own key and value are not in the cache yet.
bool is_new(uint first, uint k) { return FUSED == kStores && my_key(first, k) >= last_position; }

void attend(uint first, uint end) {
  vec4 weights[TOKENS];
  UNROLL(q, TOKENS) weights[q] = vec4(0);
  UNROLL(k, 4) UNROLL(i, kEights) {
    mat2x4 key = decode_eight(is_new(first, k) ? new_key[i] : keys[k * kEights + i], BYTE_KEYS);
    UNROLL(q, TOKENS) UNROLL(j, 2) UNROLL(c, 4) weights[q][k] = fma(key[j][c], queries[q * kEights + i][j][c], weights[q][k]);
  }
  if (first + kStepKeys < end) REQUEST(keys, first + kStepKeys, 0, BYTE_KEYS)

  UNROLL(q, TOKENS) {
    vec4 scores = lanes_sum(weights[q], LANES);
    uint least = first_visible(chunk.position + token_of(q)), most = last_visible(chunk, token_of(q));
    UNROLL(k, 4) scores[k] = my_key(first, k) - least <= most - least ? finite_or_nan(scores[k]) : 3 * kLeastScore;
    float top = max(max(tops[q], max(scores.x, scores.y)), max(scores.z, scores.w));
    float fading = exp2(tops[q] - top);
    weights[q] = exp2(scores - top);
    tops[q] = top;
    totals[q] = totals[q] * fading + dot(weights[q], vec4(1));
    UNROLL(i, kEights) sums[q * kEights + i] *= fading;
  }

  UNROLL(k, 4) UNROLL(i, kEights) {
    mat2x4 value = decode_eight(is_new(first, k) ? new_value[i] : values[k * kEights + i], BYTE_VALUES);
    UNROLL(q, TOKENS) UNROLL(j, 2) sums[q * kEights + i][j] += value[j] * weights[q][k];
  }
  if (first + kStepKeys < end) REQUEST(values, first + kStepKeys, kKeyWords, BYTE_VALUES)
}

void join_teams_and_write(const uint q) {
  uint team = THREAD / LANES;
  if (q > 0) barrier();
  UNROLL(i, kEights) UNROLL(j, 2) if (has_eight(i)) team_sums[(team * kHeadEights + my_eight(i)) * 2 + j] = sums[q * kEights + i][j];
  if (THREAD % LANES == 0) team_weights[team] = vec2(tops[q], totals[q]);
  barrier();
  if (my_query(q) >= chunk.rows * args.group) return;
  for (uint column = THREAD; column < WIDTH; column += THREADS) {
    float top = kLeastScore, sum = 0, total = 0;
    UNROLL(t, TEAMS) top = max(top, team_weights[t].x);
    UNROLL(t, TEAMS) {
      float share = exp2(team_weights[t].x - top);
      sum += share * team_sums[t * 2 * kHeadEights + column / 4][column % 4];
      total += share * team_weights[t].y;
    }
    write_split(step_query(q), split, column, sum, top, total);
  }
}

void main() {
  chunk_index = GROUP.z / args.splits;
  split = GROUP.z % args.splits;
  chunk = step_chunk(args.chunks, chunk_index);
  if (FUSED != 0) chunk = StepChunk(chunk_index, 1, chunk.position, kNone);  // so the queries' loads wait for nothing
  uint first_token = FUSED != 0 ? 0 : GROUP.x * kGroupQueries / args.group;
  if (first_token >= chunk.rows) return;
  last_position = last_visible(chunk, min(((GROUP.x + 1) * kGroupQueries - 1) / args.group, chunk.rows - 1));
  uint least = first_visible(chunk.position + first_token);
  uint share = CEIL_DIV(last_position + 1 - least, args.splits * kStepKeys) * kStepKeys;
  uint begin = least + split * share, end = min(begin + share, last_position + 1);

  REQUEST(keys, begin, 0, BYTE_KEYS)
  REQUEST(values, begin, kKeyWords, BYTE_VALUES)
  read_queries();
  if (FUSED == kStores) {
    encode_position(chunk.first_row, GROUP.y);
    if (GROUP.x == 0 && split == 0 && THREAD < LANES) store_position(chunk_index, GROUP.y, last_position);
  }
  [[dont_unroll]] for (uint first = begin; first < end; first += kStepKeys) attend(first, end);

  UNROLL(q, TOKENS) {
    if (TEAMS > 1) {
      join_teams_and_write(q);
    } else if (my_query(q) < chunk.rows * args.group) {
      UNROLL(i, kEights) UNROLL(c, 8) {
        write_split(step_query(q), split, 8 * my_eight(i) + c, sums[q * kEights + i][c / 4][c % 4], tops[q], totals[q]);
      }
    }
  }
}
