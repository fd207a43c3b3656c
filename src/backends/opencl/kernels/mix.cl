// A workgroup adds two terms of WIDTH for one row.
#define ARGUMENTS MixArguments
#include "parts/common.cl"
#include "parts/group_reduce.cl"

INLINE float element(const Call* c, const MixTerm* term, uint column) {
  return FLOATS(c->work)[term->at + c->group.x * term->stride + column];
}

INLINE float inverse_rms(const Call* c, const MixTerm* term, const uint slot) {
  float squares = 0;
  for (uint column = THREAD; column < WIDTH; column += THREADS) squares += element(c, term, column) * element(c, term, column);
  return rsqrt(finite_or_nan(group_sum(c, squares, slot)) / WIDTH + term->epsilon);
}

INLINE float normed(const Call* c, const MixTerm* term, uint column, float factor) {
  float x = element(c, term, column);
  return term->gain == kNone ? x : x * factor * FLOATS(c->table)[term->gain + column];
}

KERNEL {
  OPEN_CALL(c);
  local Shares shares;
  c->shares = shares;

  float a_factor = inverse_rms(c, &c->args.a, 0), b_factor = inverse_rms(c, &c->args.b, 1);
  for (uint column = THREAD; column < WIDTH; column += THREADS) {
    uint offset = c->group.x * WIDTH + column;
    float sum = (normed(c, &c->args.a, column, a_factor) + normed(c, &c->args.b, column, b_factor)) * c->args.scale;
    NEW_FLOATS(results)[c->args.to + offset] = c->args.gate == kNone ? sum : sum * activate(FLOATS(work)[c->args.gate + offset]);
  }
}
