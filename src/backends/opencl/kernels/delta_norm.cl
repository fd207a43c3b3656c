// Norms and gates what a delta net recalled.
#define ARGUMENTS DeltaArguments
#include "parts/common.cl"
#include "parts/group_reduce.cl"

KERNEL {
  OPEN_CALL(c);
  local Shares shares;
  c->shares = shares;

  uint width = c->args.value_dim, offset = (c->group.y * c->args.value_heads + c->group.x) * width;
  const global float* recalled = FLOATS(work) + c->args.recalled + offset;
  float squares = 0;
  for (uint i = THREAD; i < width; i += THREADS) squares += recalled[i] * recalled[i];
  float factor = rsqrt(finite_or_nan(group_sum(c, squares, 0)) / width + c->args.epsilon);
  for (uint i = THREAD; i < width; i += THREADS) {
    float z = FLOATS(work)[c->args.z + offset + i];
    NEW_FLOATS(results)[c->args.to + offset + i] = recalled[i] * factor * FLOATS(table)[c->args.gain + i] * swish(z, z);
  }
}
