#define ARGUMENTS PoolArguments
#include "parts/common.cl"

KERNEL {
  OPEN_CALL(c);
  uint i = c->group.x * THREADS + THREAD, terms = 0;
  if (i >= c->args.to_count) return;
  float sum = 0;
  for (uint at = i; at < c->args.from_count; at += c->args.to_count, ++terms) sum += FLOATS(work)[c->args.from + at];
  NEW_FLOATS(results)[c->args.to + i] = sum / terms;
}
