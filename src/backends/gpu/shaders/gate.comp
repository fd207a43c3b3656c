#version 450
// Joins a gate and an up matrix whose formats differ, so that they could not be one bundle.
#define ARGUMENTS GateArguments
#include "parts/common.glsl"

void main() {
  uint i = GROUP.x * THREADS + THREAD;
  if (i < args.count) results_floats[args.to + i] = activate(work_floats[args.gate + i]) * work_floats[args.up + i];
}
