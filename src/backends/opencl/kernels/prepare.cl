// Encodes the input of a product. A workgroup takes a row of WIDTH.
#define ARGUMENTS ProductArguments
#include "parts/common.cl"
#include "formats/encoding.inc"

#define ROW_SPACE global
#define NEEDS_SUMS true
#include "parts/operand.cl"

KERNEL {
  OPEN_CALL(c);
  local Exchanged exchanged;
  local Shares shares;
  c->exchanged = exchanged;
  c->shares = shares;

  global uint* encoded = results + c->args.operand.encoded + c->group.x * kEncodedWords;
  Held held;
  request_operand(c, &held, c->group.x, 0);
  float factor = encode_operand(c, &held, c->group.x, c->args.operand.sum != kNone, encoded);
  if (THREAD == 0) encoded[kFactorAt] = as_uint(factor);
}
