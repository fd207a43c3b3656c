// Attention with a running softmax. A team holds TOKENS queries of one kv head in registers, and takes four keys at a
// time. Either each team has its own queries, or else all TEAMS of them share the queries and deal out the keys.
// With FUSED every chunk is one row, and this does rope_store's work too.
#define ARGUMENTS AttentionArguments
#include "parts/common.cl"
#include "parts/attention_result.cl"
#include "parts/cache.cl"

enum { kGroupQueries = THREADS / LANES / TEAMS * TOKENS, kStepKeys = 4 * TEAMS };

typedef struct {
  uint chunk_index, split, last_position;
  StepChunk chunk;
  Position own;  // with FUSED
  uint4 keys[4][kEights], values[4][kEights];
  Head queries[TOKENS], sums[TOKENS];
  float tops[TOKENS], totals[TOKENS];
} Attention;

INLINE uint my_key(uint first, uint k) { return first + k * TEAMS + THREAD / LANES % TEAMS; }

// Within the chunk, as token * group + head. Past its end, teams repeat the last.
INLINE uint my_query(const Call* c, uint q) { return c->group.x * kGroupQueries + THREAD / LANES / TEAMS * TOKENS + q; }
INLINE uint token_of(const Call* c, const Attention* a, uint q) { return min(my_query(c, q) / c->args.group, a->chunk.rows - 1); }

INLINE uint step_query(const Call* c, const Attention* a, uint q) {
  uint row = a->chunk.first_row + token_of(c, a, q);
  return (row * c->args.kv_heads + c->group.y) * c->args.group + my_query(c, q) % c->args.group;
}

INLINE uint first_visible(const Call* c, uint position) {
  return c->args.window > 0 && position >= c->args.window ? position + 1 - c->args.window : 0;
}

INLINE uint last_visible(const Call* c, const Attention* a, uint token) {
  if (FUSED != 0 || c->args.sights == kNone) return a->chunk.position + token;
  return c->table[c->args.sights + a->chunk.first_row + token];
}

// The row's own key and value are not in the cache yet.
INLINE bool is_new(const Attention* a, uint first, uint k) { return FUSED == kStores && my_key(first, k) >= a->last_position; }

INLINE void request(const Call* c, const Attention* a, uint4 (*into)[kEights], uint first, const uint offset, const uint in_bytes) {
  UNROLL(k, 4) {
    uint position = min(my_key(first, k), a->last_position);
    uint at = keys_at(c, a->chunk_index, c->group.y, position) + offset;
    UNROLL(i, kEights) into[k][i] = is_new(a, first, k) ? (uint4)(0) : load_eight(c, at, position, i, in_bytes);
  }
}

INLINE void read_queries(const Call* c, Attention* a) {
  UNROLL(q, TOKENS) {
    uint at = c->args.q + step_query(c, a, q) * WIDTH;
    if (FUSED != 0) read_turned_head(c, a->queries[q], at, a->chunk.first_row, c->args.q_gain, c->args.q_epsilon);
    if (FUSED == 0) read_head(c, a->queries[q], at);
    UNROLL(i, kEights) UNROLL(j, 2) {
      a->queries[q][i][j] *= c->args.scale * M_LOG2E_F;
      a->sums[q][i][j] = 0;
    }
    a->tops[q] = kLeastScore;
    a->totals[q] = 0;
  }
}

// Turns a query's four scores into weights, and fades what it has so far to match.
INLINE void weigh(const Call* c, Attention* a, const uint q, uint first, float* scores) {
  lanes_sums(c, scores, 4, LANES);
  uint least = first_visible(c, a->chunk.position + token_of(c, a, q)), most = last_visible(c, a, token_of(c, a, q));
  float top = a->tops[q];
  UNROLL(k, 4) {
    scores[k] = my_key(first, k) - least <= most - least ? finite_or_nan(scores[k]) : 3 * kLeastScore;
    top = fmax(top, scores[k]);
  }
  float fading = exp2(a->tops[q] - top);
  a->tops[q] = top;
  a->totals[q] *= fading;
  UNROLL(k, 4) a->totals[q] += scores[k] = exp2(scores[k] - top);
  UNROLL(i, kEights) UNROLL(j, 2) a->sums[q][i][j] *= fading;
}

INLINE void attend(const Call* c, Attention* a, uint first, uint end) {
  float weights[TOKENS][4];
  UNROLL(q, TOKENS) UNROLL(k, 4) weights[q][k] = 0;
  UNROLL(k, 4) UNROLL(i, kEights) UNROLL(j, 2) {
    float4 key = decode_eight(is_new(a, first, k) ? a->own.key[i] : a->keys[k][i], j, BYTE_KEYS);
    UNROLL(q, TOKENS) weights[q][k] = add_dot(weights[q][k], key, a->queries[q][i][j]);
  }
  if (first + kStepKeys < end) request(c, a, a->keys, first + kStepKeys, 0, BYTE_KEYS);

  UNROLL(q, TOKENS) weigh(c, a, q, first, weights[q]);

  UNROLL(k, 4) UNROLL(i, kEights) UNROLL(j, 2) {
    float4 value = decode_eight(is_new(a, first, k) ? a->own.value[i] : a->values[k][i], j, BYTE_VALUES);
    UNROLL(q, TOKENS) a->sums[q][i][j] += value * weights[q][k];
  }
  if (first + kStepKeys < end) request(c, a, a->values, first + kStepKeys, kKeyWords, BYTE_VALUES);
}

// `team_weights` has each team's top score and total.
INLINE void join_teams_and_write(const Call* c, const Attention* a, const uint q, local float4* team_sums, local float2* team_weights) {
  uint team = THREAD / LANES;
  if (q > 0) BARRIER;
  UNROLL(i, kEights) UNROLL(j, 2) if (has_eight(i)) team_sums[(team * kHeadEights + my_eight(i)) * 2 + j] = a->sums[q][i][j];
  if (THREAD % LANES == 0) team_weights[team] = (float2)(a->tops[q], a->totals[q]);
  BARRIER;
  for (uint column = THREAD; column < WIDTH && my_query(c, q) < a->chunk.rows * c->args.group; column += THREADS) {
    float top = kLeastScore, sum = 0, total = 0;
    UNROLL(t, TEAMS) top = fmax(top, team_weights[t].x);
    UNROLL(t, TEAMS) {
      float share = exp2(team_weights[t].x - top);
      sum += share * ((const local float*)team_sums)[t * 8 * kHeadEights + column];
      total += share * team_weights[t].y;
    }
    write_split(c, step_query(c, a, q), a->split, column, sum, top, total);
  }
}

KERNEL {
  OPEN_CALL(c);
  local Exchanged exchanged;
  local float4 team_sums[TEAMS > 1 ? TEAMS * 2 * kHeadEights : 1];
  local float2 team_weights[TEAMS];
  c->exchanged = exchanged;

  Attention attention, *const a = &attention;
  a->chunk_index = c->group.z / c->args.splits;
  a->split = c->group.z % c->args.splits;
  a->chunk = step_chunk(c, c->args.chunks, a->chunk_index);
  if (FUSED != 0) a->chunk.first_row = a->chunk_index, a->chunk.rows = 1;  // so the queries' loads wait for nothing
  uint first_token = FUSED != 0 ? 0 : c->group.x * kGroupQueries / c->args.group;
  bool is_idle = first_token >= a->chunk.rows;
  a->last_position = last_visible(c, a, min(((c->group.x + 1) * kGroupQueries - 1) / c->args.group, a->chunk.rows - 1));
  uint least = first_visible(c, a->chunk.position + min(first_token, a->chunk.rows - 1));
  uint share = is_idle ? 0 : CEIL_DIV(a->last_position + 1 - least, c->args.splits * kStepKeys) * kStepKeys;
  uint begin = least + a->split * share, end = min(begin + share, a->last_position + 1);

  request(c, a, a->keys, begin, 0, BYTE_KEYS);
  request(c, a, a->values, begin, kKeyWords, BYTE_VALUES);
  read_queries(c, a);
  if (FUSED == kStores) {
    uint row = a->chunk.first_row;
    Head key;
    read_turned_head(c, key, c->args.k + kv_offset(c, row, c->group.y), row, c->args.k_gain, c->args.k_epsilon);
    encode_position(c, &a->own, key, row, c->group.y);
    if (c->group.x == 0 && a->split == 0 && THREAD < LANES) store_position(c, &a->own, a->chunk_index, c->group.y, a->last_position);
  }
  NO_UNROLL for (uint first = begin; first < end; first += kStepKeys) attend(c, a, first, end);

  UNROLL(q, TOKENS) {
    if (TEAMS > 1) {
      join_teams_and_write(c, a, q, team_sums, team_weights);
    } else if (my_query(c, q) < a->chunk.rows * c->args.group) {
      UNROLL(i, kEights) UNROLL(j, 2) UNROLL(k, 4) {
        write_split(c, step_query(c, a, q), a->split, 8 * my_eight(i) + 4 * j + k, ELEMENT(a->sums[q][i][j], k), a->tops[q], a->totals[q]);
      }
    }
  }
}
