#version 450
// Joins the DEPTH splits of attention. The grid is (runs of columns, queries).
#define ARGUMENTS AttentionArguments
#include "parts/common.glsl"
#include "parts/attention_result.glsl"

void main() {
  uint column = GROUP.x * THREADS + THREAD, query = GROUP.y;
  if (column >= WIDTH) return;
  float top = kLeastScore, sum = 0, total = 0;
  UNROLL(split, DEPTH) top = max(top, work_floats[partial_at(query, split) + WIDTH]);
  UNROLL(split, DEPTH) {
    uint at = partial_at(query, split);
    float share = exp2(work_floats[at + WIDTH] - top);
    sum += share * work_floats[at + column];
    total += share * work_floats[at + WIDTH + 1];
  }
  write_attention(query, column, sum / total);
}
