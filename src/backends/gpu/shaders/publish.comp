#version 450
// Copies a value to the host, unless `to` is kNone, and sets the host's first word if any of it is not finite.
#define ARGUMENTS CopyArguments
#include "parts/common.glsl"

void main() {
  uint quad = GROUP.x * THREADS + THREAD;
  if (4 * quad >= args.count) return;
  uvec4 words = work_quads[args.from / 4 + quad];
  if (args.to != kNone) new_data_quads[args.to / 4 + quad] = words;
  UNROLL(i, 4) if (4 * quad + i < args.count && (words[i] & 0x7f800000U) == 0x7f800000U) new_data[0] = 1;
}
