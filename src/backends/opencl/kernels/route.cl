// A workgroup chooses DEPTH of WIDTH experts for one row. Each expert counts those that come before it.
#define ARGUMENTS RouteArguments
#include "parts/common.cl"
#include "parts/group_reduce.cl"

// Between a score's bits and an integer in the order of the scores.
INLINE int key_of(int bits) { return bits < 0 ? -(bits & 0x7fffffff) : bits; }
INLINE float score_of(int key) { return finite_or_nan(as_float(key < 0 ? (uint)-key | 0x80000000U : (uint)key)); }

KERNEL {
  OPEN_CALL(c);
  local Shares shares;
  local int4 key_quads[CEIL_DIV(WIDTH, 4)];
  local uint chosen[DEPTH];  // best first
  local int* keys = (local int*)key_quads;
  c->shares = shares;

  for (uint expert = THREAD; expert < ROUND_UP(WIDTH, 4); expert += THREADS) {
    keys[expert] = expert < WIDTH ? key_of(as_int(work[c->args.scores + c->group.x * WIDTH + expert])) : -0x7fffffff;
  }
  BARRIER;
  for (uint expert = THREAD; expert < WIDTH; expert += THREADS) {
    int mine = keys[expert];
    uint ranks[4] = {0};
    for (uint quad = 0; quad < CEIL_DIV(WIDTH, 4); ++quad) {
      int4 others = key_quads[quad];
      UNROLL(i, 4) ranks[i] += ELEMENT(others, i) > mine - (4 * quad + i < expert);  // the earlier wins a tie
    }
    uint rank = ranks[0] + ranks[1] + ranks[2] + ranks[3];
    if (rank < DEPTH) chosen[rank] = expert;
  }
  BARRIER;

  float best = score_of(keys[chosen[0]]), all_shares = 0;
  for (uint expert = THREAD; expert < WIDTH; expert += THREADS) all_shares += exp(score_of(keys[expert]) - best);
  all_shares = group_sum(c, all_shares, 0);
  for (uint rank = THREAD; rank < DEPTH; rank += THREADS) {
    uint place = 0;
    float kept = 0;
    for (uint other = 0; other < DEPTH; ++other) {
      place += chosen[other] < chosen[rank];
      kept += exp(score_of(keys[chosen[other]]) - best);
    }
    float weight = exp(score_of(keys[chosen[rank]]) - best) / (c->args.normalize != 0 && is_finite(all_shares) ? kept : all_shares);
    if (c->args.scales != kNone) weight *= FLOATS(table)[c->args.scales + chosen[rank]];
    NEW_PAIRS(results)[c->args.to / 2 + c->group.x * DEPTH + place] = as_uint2((float2)((float)chosen[rank], weight));
  }
}
