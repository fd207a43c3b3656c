// Adds up the products of a row's DEPTH experts, which are WIDTH wide.
#define ARGUMENTS CombineArguments
#include "parts/common.cl"

KERNEL {
  OPEN_CALL(c);
  const CombineArguments args = c->args;
  const global float* floats = FLOATS(work);
  uint column = c->group.x * THREADS + THREAD, row = c->group.y;
  if (column >= WIDTH) return;
  float sum = 0;
  for (uint i = 0; i < DEPTH; ++i) {
    uint choice = row * DEPTH + i;
    sum += floats[args.choices + 2 * choice + 1] * floats[args.products + choice * WIDTH + column];
  }
  if (args.shared_value != kNone) sum += sigmoid(floats[args.shared_gate + row]) * floats[args.shared_value + row * WIDTH + column];
  NEW_FLOATS(results)[args.to + row * WIDTH + column] = sum;
}
