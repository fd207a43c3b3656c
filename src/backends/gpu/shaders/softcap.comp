#version 450
#define ARGUMENTS CopyArguments
#include "parts/common.glsl"

void main() {
  uint i = GROUP.x * THREADS + THREAD;
  if (i >= args.count) return;
  float x = work_floats[args.from + i];
  // Some drivers' tanh overflows on its way to 1.
  results_floats[args.to + i] = is_finite(x) ? args.cap * tanh(clamp(x / args.cap, -10, 10)) : finite_or_nan(x);
}
