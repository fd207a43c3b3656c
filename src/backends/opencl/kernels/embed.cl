// Reads tokens' rows of WIDTH from a piece of the table. A thread takes a slice.
#define ARGUMENTS EmbedArguments
#include "parts/common.cl"
#include "parts/weights.cl"

enum { kAligned = WIDTH % 4 == 0 };
#include "parts/quads.cl"

KERNEL {
  OPEN_CALL(c);
  local Book book;
  c->book = book;
  load_book(c);
  BARRIER;
  uint token = step_row(c, c->args.rows, c->group.y).token, slice = c->group.x * THREADS + THREAD;
  uint tile = token / kTileRows - c->args.piece.first, row = token % kTileRows;
  if (tile >= c->args.piece.count || slice * kSliceColumns >= WIDTH) return;
  Slice weights = expand(c, fetch(c, c->args.piece.at + tile * kTileWords, row, slice), row, slice);
  UNROLL(i, 8) write_quad(c, c->args.to + c->group.y * WIDTH, 8 * slice + i, weight_quad(weights, i) * c->args.scale);
}
