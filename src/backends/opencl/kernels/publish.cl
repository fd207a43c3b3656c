// Copies a value to the host, unless `to` is kNone, and sets the host's first word if any of it is not finite.
#define ARGUMENTS CopyArguments
#include "parts/common.cl"

KERNEL {
  OPEN_CALL(c);
  UNROLL(turn, 4) {
    uint i = (4 * c->group.x + turn) * THREADS + THREAD;
    if (i >= c->args.count) return;
    uint word = work[c->args.from + i];
    if (c->args.to != kNone) new_data[c->args.to + i] = word;
    if (!is_finite(as_float(word))) atomic_or(new_data, 1);
  }
}
