// A team takes a query head, or a head of keys and one of values.
#define ARGUMENTS AttentionArguments
#include "parts/common.cl"
#include "parts/cache.cl"

KERNEL {
  OPEN_CALL(c);
  local Exchanged exchanged;
  c->exchanged = exchanged;

  const uint teams = THREADS / LANES;
  uint row = c->group.y, heads = c->args.kv_heads * c->args.group, query_groups = CEIL_DIV(heads, teams);
  bool takes_queries = c->group.x < query_groups;
  uint index = (takes_queries ? c->group.x : c->group.x - query_groups) * teams + THREAD / LANES;
  uint offset = (row * heads + min(index, heads - 1)) * WIDTH, kv_head = min(index, c->args.kv_heads - 1);
  Head head;
  read_turned_head(c, head, takes_queries ? c->args.q + offset : c->args.k + kv_offset(c, row, kv_head), row,
                   takes_queries ? c->args.q_gain : c->args.k_gain, takes_queries ? c->args.q_epsilon : c->args.k_epsilon);
  Position encoded;
  encode_position(c, &encoded, head, row, kv_head);

  if (takes_queries && index < heads) {
    UNROLL(i, kEights) UNROLL(j, 2) write_quad(c, c->args.to + offset, 2 * my_eight(i) + j, head[i][j]);
  }
  if (!takes_queries && index == kv_head) {
    StepRow place = step_row(c, c->args.rows, row);
    store_position(c, &encoded, place.chunk, kv_head, place.position);
  }
}
