// A delta net's recurrence. The columns of S are independent, so a team of LANES keeps one, of WIDTH, in registers for
// the whole chunk.
#define ARGUMENTS DeltaArguments
#include "parts/common.cl"

#define MOST_LANES LANES
enum { kAligned = WIDTH % 4 == 0, kColumnQuads = CEIL_DIV(WIDTH, 4), kMine = CEIL_DIV(kColumnQuads, LANES) };
#include "parts/quads.cl"
#include "parts/reduce.cl"

typedef struct {
  float4 q[kMine], k[kMine];
  float v;
  float2 rates;
  uint slot_after;
} Token;

INLINE uint my_quad(uint i) { return i * LANES + THREAD % LANES; }

INLINE void request(const Call* c, Token* token, uint row, uint column) {
  uint head = c->group.y, keys = c->args.key_heads * WIDTH;
  uint mixed = c->args.mixed + row * ROUND_UP(2 * keys + c->args.value_heads * c->args.value_dim, 4);
  UNROLL(i, kMine) {
    token->q[i] = read_quad(c->work, mixed + head % c->args.key_heads * WIDTH, quad_columns(my_quad(i)));
    token->k[i] = read_quad(c->work, mixed + keys + head % c->args.key_heads * WIDTH, quad_columns(my_quad(i)));
  }
  token->v = FLOATS(c->work)[mixed + 2 * keys + head * c->args.value_dim + column];
  token->rates = as_float2(PAIRS_OF(c->work)[c->args.rates / 2 + row * c->args.value_heads + head]);
  token->slot_after = step_row(c, c->args.rows, row).slot_after;
}

KERNEL {
  OPEN_CALL(c);
  local Exchanged exchanged;
  c->exchanged = exchanged;

  StepChunk chunk = step_chunk(c, c->args.chunks, c->group.z);
  uint column = c->group.x * (THREADS / LANES) + THREAD / LANES;
  bool is_spare = column >= c->args.value_dim;
  column = min(column, c->args.value_dim - 1);
  uint first_quad = (c->group.y * c->args.value_dim + column) * kColumnQuads, slot_quads = c->args.slot_words / 4;

  float4 state[kMine];
  UNROLL(i, kMine) {
    bool is_stored = chunk.start_slot != kNone && my_quad(i) < kColumnQuads;
    state[i] = is_stored ? as_float4(QUADS(data)[chunk.start_slot * slot_quads + first_quad + my_quad(i)]) : (float4)(0);
  }
  Token next;
  request(c, &next, chunk.first_row, column);
  NO_UNROLL for (uint row = chunk.first_row, end = row + chunk.rows; row < end; ++row) {
    // The result follows from the old state too, so one exchange serves both sums.
    Token token = next;
    float sums[4] = {0};
    UNROLL(i, kMine) {
      sums[0] = add_dot(sums[0], state[i], token.k[i]);
      sums[1] = add_dot(sums[1], state[i], token.q[i]);
      sums[2] = add_dot(sums[2], token.k[i], token.q[i]);
    }
    request(c, &next, min(row + 1, end - 1), column);
    lanes_sums(c, sums, 3, LANES);
    float decay = token.rates.x, delta = token.rates.y * (token.v - decay * sums[0]);
    UNROLL(i, kMine) state[i] = decay * state[i] + delta * token.k[i];

    if (!is_spare && THREAD % LANES == 0) {
      uint at = c->args.recalled + (row * c->args.value_heads + c->group.y) * c->args.value_dim + column;
      NEW_FLOATS(results)[at] = decay * sums[1] + delta * sums[2];
    }
    if (!is_spare && token.slot_after != kNone) {
      UNROLL(i, kMine) if (my_quad(i) < kColumnQuads) {
        NEW_QUADS(new_data)[token.slot_after * slot_quads + first_quad + my_quad(i)] = as_uint4(state[i]);
      }
    }
  }
}
