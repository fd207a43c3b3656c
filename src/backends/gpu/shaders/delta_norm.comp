#version 450
// Norms and gates what a delta net recalled. The grid is (value heads, rows).
#define ARGUMENTS DeltaArguments
#include "parts/common.glsl"
#include "parts/group_reduce.glsl"

void main() {
  uint offset = (GROUP.y * args.value_heads + GROUP.x) * args.value_dim;
  float squares = 0;
  for (uint i = THREAD; i < args.value_dim; i += THREADS) {
    float x = work_floats[args.recalled + offset + i];
    squares += x * x;
  }
  float factor = inversesqrt(finite_or_nan(group_sum(squares, 0)) / args.value_dim + args.epsilon);
  for (uint i = THREAD; i < args.value_dim; i += THREADS) {
    float z = work_floats[args.z + offset + i];
    results_floats[args.to + offset + i] = work_floats[args.recalled + offset + i] * factor * table_floats[args.gain + i] * swish(z, z);
  }
}
