#version 450
// Reads tokens' rows of WIDTH from a piece of the table. A thread takes a slice. The grid is (runs of slices, rows).
#define ARGUMENTS EmbedArguments
#include "parts/common.glsl"
#include "parts/weights.glsl"

const bool kAligned = WIDTH % 4 == 0;
#include "parts/quads.glsl"

void main() {
  load_book(args.piece.book);
  barrier();
  uint token = step_row(args.rows, GROUP.y).token, slice = GROUP.x * THREADS + THREAD;
  uint tile = token / kTileRows - args.piece.first, row = token % kTileRows;
  if (tile >= args.piece.count || slice * kSliceColumns >= WIDTH) return;
  Slice weights = expand(fetch(args.piece.at + tile * kTileWords, row, slice), row, slice);
  UNROLL(i, 8) write_quad(args.to + GROUP.y * WIDTH, 8 * slice + i, weight_quad(weights, i) * args.scale);
}
