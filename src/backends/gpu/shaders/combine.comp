#version 450
// Adds up the products of a row's DEPTH experts, which are WIDTH wide. The grid is (runs of columns, rows).
#define ARGUMENTS CombineArguments
#include "parts/common.glsl"

void main() {
  uint column = GROUP.x * THREADS + THREAD, row = GROUP.y;
  if (column >= WIDTH) return;
  float sum = 0;
  for (uint i = 0; i < DEPTH; ++i) {
    uint choice = row * DEPTH + i;
    sum += work_floats[args.choices + 2 * choice + 1] * work_floats[args.products + choice * WIDTH + column];
  }
  if (args.shared_value != kNone) {
    sum += sigmoid(work_floats[args.shared_gate + row]) * work_floats[args.shared_value + row * WIDTH + column];
  }
  results_floats[args.to + row * WIDTH + column] = sum;
}
