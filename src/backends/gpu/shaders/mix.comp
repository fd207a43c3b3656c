#version 450
// A workgroup adds two terms of WIDTH for one row.
#define ARGUMENTS MixArguments
#include "parts/common.glsl"
#include "parts/group_reduce.glsl"

float element(MixTerm term, uint column) { return work_floats[term.at + GROUP.x * term.stride + column]; }

float inverse_rms(MixTerm term, const uint slot) {
  float squares = 0;
  for (uint column = THREAD; column < WIDTH; column += THREADS) squares += element(term, column) * element(term, column);
  return inversesqrt(finite_or_nan(group_sum(squares, slot)) / WIDTH + term.epsilon);
}

float normed(MixTerm term, uint column, float factor) {
  return term.gain == kNone ? element(term, column) : element(term, column) * factor * table_floats[term.gain + column];
}

void main() {
  float a_factor = inverse_rms(args.a, 0), b_factor = inverse_rms(args.b, 1);
  for (uint column = THREAD; column < WIDTH; column += THREADS) {
    uint offset = GROUP.x * WIDTH + column;
    float sum = (normed(args.a, column, a_factor) + normed(args.b, column, b_factor)) * args.scale;
    results_floats[args.to + offset] = args.gate == kNone ? sum : sum * activate(work_floats[args.gate + offset]);
  }
}
