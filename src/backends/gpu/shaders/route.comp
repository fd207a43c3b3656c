#version 450
// A workgroup chooses DEPTH of WIDTH experts for one row. Each expert counts those that come before it.
#define ARGUMENTS RouteArguments
#include "parts/common.glsl"
#include "parts/group_reduce.glsl"

shared ivec4 keys[CEIL_DIV(WIDTH, 4)];  // integers in the order of the scores
shared uint chosen[DEPTH];              // best first

int ordered(int bits) { return bits < 0 ? -(bits & 0x7fffffff) : bits; }
float score_of(uint expert) {
  int key = keys[expert / 4][expert % 4];
  return finite_or_nan(uintBitsToFloat(key < 0 ? uint(-key) | 0x80000000U : uint(key)));
}

void main() {
  for (uint expert = THREAD; expert < ROUND_UP(WIDTH, 4); expert += THREADS) {
    keys[expert / 4][expert % 4] = expert < WIDTH ? ordered(int(work[args.scores + GROUP.x * WIDTH + expert])) : -0x7fffffff;
  }
  barrier();
  for (uint expert = THREAD; expert < WIDTH; expert += THREADS) {
    int mine = keys[expert / 4][expert % 4];
    uint rank = 0;
    for (uint quad = 0; quad < CEIL_DIV(WIDTH, 4); ++quad) {
      ivec4 others = keys[quad];
      UNROLL(i, 4) rank += (4 * quad + i < expert ? others[i] >= mine : others[i] > mine) ? 1 : 0;
    }
    if (rank < DEPTH) chosen[rank] = expert;
  }
  barrier();

  float best = score_of(chosen[0]), all_shares = 0;
  for (uint expert = THREAD; expert < WIDTH; expert += THREADS) all_shares += exp(score_of(expert) - best);
  all_shares = group_sum(all_shares, 0);
  for (uint rank = THREAD; rank < DEPTH; rank += THREADS) {
    uint place = 0;
    float kept = 0;
    for (uint other = 0; other < DEPTH; ++other) {
      place += chosen[other] < chosen[rank] ? 1 : 0;
      kept += exp(score_of(chosen[other]) - best);
    }
    float weight = exp(score_of(chosen[rank]) - best) / (args.normalize != 0 && is_finite(all_shares) ? kept : all_shares);
    if (args.scales != kNone) weight *= table_floats[args.scales + chosen[rank]];
    results_pairs[args.to / 2 + GROUP.x * DEPTH + place] = floatBitsToUint(vec2(chosen[rank], weight));
  }
}
