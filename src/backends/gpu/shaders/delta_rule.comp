#version 450
// A delta net's recurrence. The columns of S are independent, so a team of LANES keeps one, of WIDTH, in registers for
// the whole chunk. The grid is (runs of columns, value heads, chunks).
#define ARGUMENTS DeltaArguments
#include "parts/common.glsl"

#define MOST_LANES LANES
const bool kAligned = WIDTH % 4 == 0;
#include "parts/quads.glsl"
#include "parts/reduce.glsl"

const uint kColumnQuads = CEIL_DIV(WIDTH, 4), kMine = CEIL_DIV(kColumnQuads, LANES);

uint my_quad(uint i) { return i * LANES + THREAD % LANES; }

struct Token {
  float v;
  vec2 rates;
  uint slot_after;
};

uint column;
vec4 next_q[kMine], next_k[kMine];
Token next;

void request(uint row) {
  uint head = GROUP.y, keys = args.key_heads * WIDTH;
  uint mixed = args.mixed + row * ROUND_UP(2 * keys + args.value_heads * args.value_dim, 4);
  UNROLL(i, kMine) {
    next_q[i] = work_quad(mixed + head % args.key_heads * WIDTH, quad_columns(my_quad(i)));
    next_k[i] = work_quad(mixed + keys + head % args.key_heads * WIDTH, quad_columns(my_quad(i)));
  }
  next = Token(work_floats[mixed + 2 * keys + head * args.value_dim + column],
               uintBitsToFloat(work_pairs[args.rates / 2 + row * args.value_heads + head]), step_row(args.rows, row).slot_after);
}

void main() {
  StepChunk chunk = step_chunk(args.chunks, GROUP.z);
  column = GROUP.x * (THREADS / LANES) + THREAD / LANES;
  bool is_spare = column >= args.value_dim;
  column = min(column, args.value_dim - 1);
  uint first_quad = (GROUP.y * args.value_dim + column) * kColumnQuads;

  vec4 state[kMine];
  UNROLL(i, kMine) {
    bool is_stored = chunk.start_slot != kNone && my_quad(i) < kColumnQuads;
    state[i] = is_stored ? uintBitsToFloat(data_quads[chunk.start_slot * args.slot_words / 4 + first_quad + my_quad(i)]) : vec4(0);
  }
  request(chunk.first_row);
  for (uint row = chunk.first_row, end = row + chunk.rows; row < end; ++row) {
    // The result follows from the old state too, so one exchange serves both sums.
    vec4 k[kMine], with_k = vec4(0), with_q = vec4(0), overlap = vec4(0);
    UNROLL(i, kMine) {
      k[i] = next_k[i];
      with_k += state[i] * k[i];
      with_q += state[i] * next_q[i];
      overlap += k[i] * next_q[i];
    }
    Token token = next;
    request(min(row + 1, end - 1));
    vec4 sums = lanes_sum(vec4(dot(with_k, vec4(1)), dot(with_q, vec4(1)), dot(overlap, vec4(1)), 0), LANES);
    float decay = token.rates.x, delta = token.rates.y * (token.v - decay * sums.x);
    UNROLL(i, kMine) state[i] = decay * state[i] + delta * k[i];

    if (!is_spare && THREAD % LANES == 0) {
      results_floats[args.recalled + (row * args.value_heads + GROUP.y) * args.value_dim + column] = decay * sums.y + delta * sums.z;
    }
    if (!is_spare && token.slot_after != kNone) {
      UNROLL(i, kMine) if (my_quad(i) < kColumnQuads) {
        new_data_quads[token.slot_after * args.slot_words / 4 + first_quad + my_quad(i)] = floatBitsToUint(state[i]);
      }
    }
  }
}
