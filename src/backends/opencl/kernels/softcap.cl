#define ARGUMENTS CopyArguments
#include "parts/common.cl"

KERNEL {
  OPEN_CALL(c);
  uint i = c->group.x * THREADS + THREAD;
  if (i >= c->args.count) return;
  float x = FLOATS(work)[c->args.from + i], cap = c->args.cap;
  // Some drivers' tanh overflows on its way to 1.
  NEW_FLOATS(results)[c->args.to + i] = is_finite(x) ? cap * tanh(clamp(x / cap, -10.0F, 10.0F)) : finite_or_nan(x);
}
