// Joins a gate and an up matrix whose formats differ, so that they could not be one bundle.
#define ARGUMENTS GateArguments
#include "parts/common.cl"

KERNEL {
  OPEN_CALL(c);
  uint i = c->group.x * THREADS + THREAD;
  if (i >= c->args.count) return;
  NEW_FLOATS(results)[c->args.to + i] = activate(FLOATS(work)[c->args.gate + i]) * FLOATS(work)[c->args.up + i];
}
