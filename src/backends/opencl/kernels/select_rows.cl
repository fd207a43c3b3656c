#define ARGUMENTS CopyArguments
#include "parts/common.cl"

KERNEL {
  OPEN_CALL(c);
  const CopyArguments args = c->args;
  uint i = c->group.x * THREADS + THREAD, row = c->group.y;
  if (i < args.count) results[args.to + row * args.count + i] = work[args.from + table[args.rows + row] * args.count + i];
}
