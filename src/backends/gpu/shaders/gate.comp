#version 450
// An activation on its own, or one that joins a gate and an up matrix whose formats differ.
#define ARGUMENTS GateArguments
#include "parts/common.glsl"

void main() {
  uint i = GROUP.x * THREADS + THREAD;
  if (i >= args.count) return;
  results_floats[args.to + i] = activate(work_floats[args.gate + i]) * (args.up == kNone ? 1 : work_floats[args.up + i]);
}
