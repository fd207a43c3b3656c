#version 450
// Encodes the input of a product. A workgroup takes a row of WIDTH.
#define ARGUMENTS ProductArguments
#include "parts/common.glsl"
#include "formats/encoding.inc"

#define ROW_AT (args.operand.encoded + GROUP.x * kEncodedWords)
#define STORE_QUAD(index, value) results_quads[ROW_AT / 4 + (index)] = (value)
#define STORE_WORD(index, value) results[ROW_AT + (index)] = (value)
#define STORE_SCALES(slice, value) results_pairs[(ROW_AT + kScalesAt) / 2 + (slice)] = floatBitsToUint(value)
#define NEEDS_SUMS true
#include "parts/operand.glsl"

void main() {
  request_operand(GROUP.x, 0);
  float factor = encode_operand(GROUP.x, args.operand.sum != kNone);
  if (THREAD == 0) results_floats[ROW_AT + kFactorAt] = factor;
}
