// An activation on its own, or one that joins a gate and an up matrix whose formats differ.
#define ARGUMENTS GateArguments
#include "parts/common.cl"

KERNEL {
  OPEN_CALL(c);
  uint i = c->group.x * THREADS + THREAD;
  if (i >= c->args.count) return;
  float up = c->args.up == kNone ? 1.0F : FLOATS(work)[c->args.up + i];
  NEW_FLOATS(results)[c->args.to + i] = activate(FLOATS(work)[c->args.gate + i]) * up;
}
