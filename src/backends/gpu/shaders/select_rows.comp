#version 450
// The grid is (runs of columns, outputs).
#define ARGUMENTS CopyArguments
#include "parts/common.glsl"

void main() {
  uint i = GROUP.x * THREADS + THREAD;
  if (i < args.count) results[args.to + GROUP.y * args.count + i] = work[args.from + table[args.rows + GROUP.y] * args.count + i];
}
