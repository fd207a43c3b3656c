#version 450
// A workgroup takes one row of WIDTH, and a thread keeps its share of it in registers.
#define ARGUMENTS LayerNormArguments
#include "parts/common.glsl"
#include "parts/group_reduce.glsl"

const uint kMine = CEIL_DIV(WIDTH, THREADS);
#define COLUMN (i * THREADS + THREAD)
#define FOR_MINE UNROLL(i, kMine) if (COLUMN < WIDTH)

void main() {
  uint row = GROUP.x * WIDTH;
  float x[kMine], sum = 0, squares = 0;
  FOR_MINE {
    x[i] = work_floats[args.x + row + COLUMN] + work_floats[args.branch + row + COLUMN];
    results_floats[args.sum + row + COLUMN] = x[i];
    sum += x[i];
  }
  float mean = group_sum(sum, 0) / WIDTH;
  FOR_MINE squares += (x[i] - mean) * (x[i] - mean);
  float factor = inversesqrt(finite_or_nan(group_sum(squares, 1)) / WIDTH + args.epsilon);
  FOR_MINE {
    results_floats[args.to + row + COLUMN] = (x[i] - mean) * factor * table_floats[args.gain + COLUMN] + table_floats[args.bias + COLUMN];
  }
}
