// Starts a step: brings its description from the host, and works out each row's RoPE turns.
#define ARGUMENTS BeginArguments
#define TABLE_ACCESS
#include "parts/common.cl"

KERNEL {
  OPEN_CALL(c);
  const BeginArguments args = c->args;
  uint i = c->group.x * THREADS + THREAD;
  if (i < args.words) table[args.step + i] = data[i];
  if (i >= args.row_count * args.pair_count) return;

  uint row = i / args.pair_count, pair = i % args.pair_count;
  float2 rope = as_float2(PAIRS_OF(table)[args.ropes / 2 + pair]);
  float angle = QUADS(data)[args.rows / 4 + row].y * rope.x;
  uint at = args.turns + 2 * row * args.pair_count + pair;
  NEW_FLOATS(table)[at] = cos(angle) * rope.y;
  NEW_FLOATS(table)[at + args.pair_count] = sin(angle) * rope.y;
}
