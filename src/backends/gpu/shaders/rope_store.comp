#version 450
// A team takes a query head, or a head of keys and one of values. The grid is (runs of query heads and then runs of kv
// heads, rows).
#define ARGUMENTS AttentionArguments
#include "parts/common.glsl"
#include "parts/cache.glsl"

void main() {
  const uint teams = THREADS / LANES;
  uint row = GROUP.y, heads = args.kv_heads * args.group, query_groups = CEIL_DIV(heads, teams);
  if (GROUP.x < query_groups) {
    uint index = GROUP.x * teams + THREAD / LANES, offset = (row * heads + min(index, heads - 1)) * WIDTH;
    read_turned_head(args.q + offset, row, args.q_gain, args.q_epsilon);
    if (index < heads) UNROLL(i, kEights) UNROLL(j, 2) write_quad(args.to + offset, 2 * my_eight(i) + j, head[i][j]);
  } else {
    uint kv_head = (GROUP.x - query_groups) * teams + THREAD / LANES;
    StepRow place = step_row(args.rows, row);
    encode_position(row, min(kv_head, args.kv_heads - 1));
    if (kv_head < args.kv_heads) store_position(place.chunk, kv_head, place.position);
  }
}
