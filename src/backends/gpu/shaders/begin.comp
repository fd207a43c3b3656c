#version 450
// Starts a step: brings its description from the host, and works out each row's RoPE turns.
#define ARGUMENTS BeginArguments
#include "parts/common.glsl"

VIEWS(0, writeonly, new_table, NewTable)

// GPUs lose all precision in the sine of a large angle. This takes whole turns off in 64-bit fixed point.
float reduced(float angle) {
  const uvec2 turns_a_radian = uvec2(0x28be60dbU, 0x9391054aU);
  uint whole = uint(angle), carry, unused;
  umulExtended(whole, turns_a_radian.y, carry, unused);
  return float(int(whole * turns_a_radian.x + carry)) * (6.283185307179586 / 4294967296.0) + fract(angle);
}

void main() {
  uint i = GROUP.x * THREADS + THREAD;
  if (i < args.words) new_table[args.step + i] = data[i];
  if (i >= args.row_count * args.pair_count) return;

  uint row = i / args.pair_count, pair = i % args.pair_count;
  vec2 rope = uintBitsToFloat(table_pairs[args.ropes / 2 + pair]);
  precise float angle = float(data_quads[args.rows / 4 + row].y) * rope.x;
  uint at = args.turns + 2 * row * args.pair_count + pair;
  new_table_floats[at] = cos(reduced(angle)) * rope.y;
  new_table_floats[at + args.pair_count] = sin(reduced(angle)) * rope.y;
}
