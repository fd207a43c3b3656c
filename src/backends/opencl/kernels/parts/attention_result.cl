// A query is a row and a head, counted as row * heads + head.
#define kLeastScore -1e38F  // in powers of two, like all scores

INLINE uint partial_at(const Call* c, uint query, uint split) { return c->args.partials + (query * c->args.splits + split) * (WIDTH + 2); }

INLINE void write_attention(const Call* c, uint query, uint column, float value) {
  uint offset = query * WIDTH + column;
  if (c->args.gate != kNone) value *= sigmoid(FLOATS(c->work)[c->args.gate + offset]);
  NEW_FLOATS(c->results)[c->args.to + offset] = value;
}

// `sum` and `total` are over the split's keys, with weights of 2^(score - top).
INLINE void write_split(const Call* c, uint query, uint split, uint column, float sum, float top, float total) {
  if (column >= WIDTH) return;
  if (c->args.splits == 1) {
    write_attention(c, query, column, sum / total);
    return;
  }
  global float* partial = NEW_FLOATS(c->results) + partial_at(c, query, split);
  partial[column] = sum;
  if (column == 0) partial[WIDTH] = top;
  if (column == 0) partial[WIDTH + 1] = total;
}
