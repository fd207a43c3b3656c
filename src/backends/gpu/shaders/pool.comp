#version 450
#define ARGUMENTS PoolArguments
#include "parts/common.glsl"

void main() {
  uint i = GROUP.x * THREADS + THREAD, terms = 0;
  if (i >= args.to_count) return;
  float sum = 0;
  for (uint at = i; at < args.from_count; at += args.to_count, ++terms) sum += work_floats[args.from + at];
  results_floats[args.to + i] = sum / terms;
}
