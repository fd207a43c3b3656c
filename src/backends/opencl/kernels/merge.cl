// Joins the DEPTH splits of attention.
#define ARGUMENTS AttentionArguments
#include "parts/common.cl"
#include "parts/attention_result.cl"

KERNEL {
  OPEN_CALL(c);
  uint column = c->group.x * THREADS + THREAD, query = c->group.y;
  if (column >= WIDTH) return;
  float top = kLeastScore, sum = 0, total = 0;
  UNROLL(split, DEPTH) top = fmax(top, FLOATS(work)[partial_at(c, query, split) + WIDTH]);
  UNROLL(split, DEPTH) {
    const global float* partial = FLOATS(work) + partial_at(c, query, split);
    float share = exp2(partial[WIDTH] - top);
    sum += share * partial[column];
    total += share * partial[WIDTH + 1];
  }
  write_attention(c, query, column, sum / total);
}
