// What comes before a delta net's recurrence: the convolution of DEPTH taps, the lengths of queries and keys of WIDTH,
// and each value head's rates.
#define ARGUMENTS DeltaArguments
#include "parts/common.cl"
#include "parts/group_reduce.cl"

INLINE uint channels(const Call* c) { return 2 * c->args.key_heads * WIDTH + c->args.value_heads * c->args.value_dim; }

INLINE uint history_at(const Call* c, uint slot, uint line) { return slot * c->args.slot_words + c->args.history + line * channels(c); }

// The channel's input `back` rows ago.
INLINE float earlier(const Call* c, StepChunk chunk, uint channel, uint back) {
  uint token = c->group.y - chunk.first_row;
  if (back <= token) return FLOATS(c->work)[c->args.qkv + (c->group.y - back) * channels(c) + channel];
  return chunk.start_slot == kNone ? 0 : FLOATS(c->data)[history_at(c, chunk.start_slot, DEPTH - 1 + token - back) + channel];
}

INLINE float convolved(const Call* c, StepChunk chunk, uint slot_after, uint channel) {
  float sum = 0;
  UNROLL(tap, DEPTH) {
    float x = earlier(c, chunk, channel, DEPTH - 1 - tap);
    sum += x * FLOATS(c->table)[c->args.convolution + channel * DEPTH + tap];
    if (tap > 0 && slot_after != kNone) NEW_FLOATS(c->new_data)[history_at(c, slot_after, tap - 1) + channel] = x;
  }
  return swish(sum, sum);
}

INLINE void write_rates(const Call* c, uint head) {
  uint index = c->group.y * c->args.value_heads + head;
  float alpha = finite_or_nan(FLOATS(c->work)[c->args.alpha + index] + FLOATS(c->table)[c->args.alpha_bias + head]);
  float interval = fmax(alpha, 0.0F) + log1p(exp(-fabs(alpha)));
  float decay = exp(finite_or_nan(FLOATS(c->table)[c->args.decay + head]) * interval);
  NEW_PAIRS(c->results)[c->args.rates / 2 + index] = as_uint2((float2)(decay, sigmoid(FLOATS(c->work)[c->args.beta + index])));
}

KERNEL {
  OPEN_CALL(c);
  local Shares shares;
  c->shares = shares;

  StepRow row = step_row(c, c->args.rows, c->group.y);
  StepChunk chunk = step_chunk(c, c->args.chunks, row.chunk);
  global float* mixed = NEW_FLOATS(results) + c->args.mixed + c->group.y * ROUND_UP(channels(c), 4);

  bool takes_values = c->group.x >= 2 * c->args.key_heads;
  if (takes_values) {
    uint head = c->group.x - 2 * c->args.key_heads, first = 2 * c->args.key_heads * WIDTH + head * c->args.value_dim;
    for (uint i = THREAD; i < c->args.value_dim; i += THREADS) mixed[first + i] = convolved(c, chunk, row.slot_after, first + i);
    if (THREAD == THREADS - 1) write_rates(c, head);
  }
  uint first = c->group.x * WIDTH + THREAD, width = takes_values ? 0 : WIDTH;
  float x[CEIL_DIV(WIDTH, THREADS)], squares = 0;
  UNROLL(i, CEIL_DIV(WIDTH, THREADS)) {
    x[i] = i * THREADS + THREAD < width ? convolved(c, chunk, row.slot_after, first + i * THREADS) : 0;
    squares += x[i] * x[i];
  }
  float factor = rsqrt((finite_or_nan(group_sum(c, squares, 0)) + 1e-6F) * (c->group.x < c->args.key_heads ? WIDTH : 1));
  UNROLL(i, CEIL_DIV(WIDTH, THREADS)) if (i * THREADS + THREAD < width) mixed[first + i * THREADS] = x[i] * factor;
}
