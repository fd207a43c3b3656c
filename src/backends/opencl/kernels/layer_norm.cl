// A workgroup takes one row of WIDTH, and a thread keeps its share of it in registers.
#define ARGUMENTS LayerNormArguments
#include "parts/common.cl"
#include "parts/group_reduce.cl"

enum { kMine = CEIL_DIV(WIDTH, THREADS) };
#define COLUMN (i * THREADS + THREAD)
#define FOR_MINE UNROLL(i, kMine) if (COLUMN < WIDTH)

KERNEL {
  OPEN_CALL(c);
  local Shares shares;
  c->shares = shares;

  uint row = c->group.x * WIDTH;
  float x[kMine], sum = 0, squares = 0;
  FOR_MINE {
    x[i] = FLOATS(work)[c->args.x + row + COLUMN] + FLOATS(work)[c->args.branch + row + COLUMN];
    NEW_FLOATS(results)[c->args.sum + row + COLUMN] = x[i];
    sum += x[i];
  }
  float mean = group_sum(c, sum, 0) / WIDTH;
  FOR_MINE squares += (x[i] - mean) * (x[i] - mean);
  float factor = rsqrt(finite_or_nan(group_sum(c, squares, 1)) / WIDTH + c->args.epsilon);
  FOR_MINE {
    float scaled = (x[i] - mean) * factor * FLOATS(table)[c->args.gain + COLUMN];
    NEW_FLOATS(results)[c->args.to + row + COLUMN] = scaled + FLOATS(table)[c->args.bias + COLUMN];
  }
}
