// A query is a row and a head, counted as row * heads + head.
const uint kPartialWords = WIDTH + 2;
const float kLeastScore = -1e38;  // in powers of two, like all scores

uint partial_at(uint query, uint split) { return args.partials + (query * args.splits + split) * kPartialWords; }

void write_attention(uint query, uint column, float value) {
  uint offset = query * WIDTH + column;
  results_floats[args.to + offset] = args.gate == kNone ? value : value * sigmoid(work_floats[args.gate + offset]);
}

// `sum` and `total` are over the split's keys, with weights of 2^(score - top).
void write_split(uint query, uint split, uint column, float sum, float top, float total) {
  if (column >= WIDTH) return;
  if (args.splits == 1) {
    write_attention(query, column, sum / total);
    return;
  }
  uint at = partial_at(query, split);
  results_floats[at + column] = sum;
  if (column == 0) results_floats[at + WIDTH] = top;
  if (column == 0) results_floats[at + WIDTH + 1] = total;
}

uint last_visible(StepChunk chunk, uint token) {
  return FUSED != 0 || args.sights == kNone ? chunk.position + token : table[args.sights + chunk.first_row + token];
}

uint first_visible(uint position) { return args.window > 0 && position >= args.window ? position + 1 - args.window : 0; }
