#version 450
// What comes before a delta net's recurrence: the convolution of DEPTH taps, the lengths of queries and keys of WIDTH,
// and each value head's rates. The grid is (query, key and value heads, rows).
#define ARGUMENTS DeltaArguments
#include "parts/common.glsl"
#include "parts/group_reduce.glsl"

uint channels;
StepRow row;
StepChunk chunk;

// The channel's input `back` rows ago.
float earlier(uint channel, uint back) {
  uint token = GROUP.y - chunk.first_row;
  if (back <= token) return work_floats[args.qkv + (GROUP.y - back) * channels + channel];
  if (chunk.start_slot == kNone) return 0;
  return data_floats[chunk.start_slot * args.slot_words + args.history + (DEPTH - 1 + token - back) * channels + channel];
}

float convolved(uint channel) {
  float sum = 0;
  UNROLL(tap, DEPTH) {
    float x = earlier(channel, DEPTH - 1 - tap);
    sum += x * table_floats[args.convolution + channel * DEPTH + tap];
    if (tap > 0 && row.slot_after != kNone) new_data_floats[row.slot_after * args.slot_words + args.history + (tap - 1) * channels + channel] = x;
  }
  return swish(sum, sum);
}

// A GPU's logarithm has an absolute error near 1, which would swamp a small result.
float softplus(float x) {
  float small = exp(-abs(finite_or_nan(x))), ratio = small / (2 + small), series = 0;
  UNROLL(i, 7) series = series * ratio * ratio + 1.0 / (13 - 2 * i);
  return max(x, 0) + 2 * ratio * series;
}

void write_rates(uint head) {
  uint index = GROUP.y * args.value_heads + head;
  float interval = softplus(work_floats[args.alpha + index] + table_floats[args.alpha_bias + head]);
  vec2 rates = vec2(exp(finite_or_nan(table_floats[args.decay + head]) * interval), sigmoid(work_floats[args.beta + index]));
  results_pairs[args.rates / 2 + index] = floatBitsToUint(rates);
}

void main() {
  channels = 2 * args.key_heads * WIDTH + args.value_heads * args.value_dim;
  row = step_row(args.rows, GROUP.y);
  chunk = step_chunk(args.chunks, row.chunk);
  uint mixed = args.mixed + GROUP.y * ROUND_UP(channels, 4);

  if (GROUP.x >= 2 * args.key_heads) {
    uint head = GROUP.x - 2 * args.key_heads, first = 2 * args.key_heads * WIDTH + head * args.value_dim;
    for (uint i = THREAD; i < args.value_dim; i += THREADS) results_floats[mixed + first + i] = convolved(first + i);
    if (THREAD == THREADS - 1) write_rates(head);
    return;
  }
  float x[CEIL_DIV(WIDTH, THREADS)], squares = 0;
  UNROLL(i, CEIL_DIV(WIDTH, THREADS)) {
    x[i] = i * THREADS + THREAD < WIDTH ? convolved(GROUP.x * WIDTH + i * THREADS + THREAD) : 0;
    squares += x[i] * x[i];
  }
  float factor = inversesqrt((finite_or_nan(group_sum(squares, 0)) + 1e-6) * (GROUP.x < args.key_heads ? WIDTH : 1));
  UNROLL(i, CEIL_DIV(WIDTH, THREADS)) {
    if (i * THREADS + THREAD < WIDTH) results_floats[mixed + GROUP.x * WIDTH + i * THREADS + THREAD] = x[i] * factor;
  }
}
