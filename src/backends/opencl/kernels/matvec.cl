// Weights of WIDTH columns times a few TOKENS. A thread takes one row of each of TILES tiles, and one LANES-th of its
// slices, DEPTH at a time. With FUSED there is one token, which each workgroup encodes for itself.
#define ARGUMENTS ProductArguments
#include "parts/common.cl"
#include "parts/product.cl"

#define ROW_SPACE local
#define NEEDS_SUMS kHasMinimums
#include "parts/operand.cl"

enum {
  kGroupTiles = THREADS / kTileRows / LANES * TILES,
  kHasTail = kSlices % (LANES * DEPTH) != 0,
  kJoinedLanes = LANES > 1 && SUBGROUP >= 2 * kTileRows ? 2 : 1,  // before they reach local memory

  // Slices of one block share its scales, which a thread that takes several in a run loads only once.
  kRun = kBlockSlices == 1 ? 1 : kBlockSlices > 2 && DEPTH % 4 == 0 ? 4 : DEPTH % 2 == 0 ? 2 : 1
};

typedef struct {
  uint weights_at, first_input;
  const local uint4* fused_row;
  Raw raws[DEPTH][TILES];
  float sums[TOKENS][TILES];
} Matvec;

INLINE uint my_run(uint first_slice, uint step) { return first_slice / kRun + step / kRun * LANES + THREAD / kTileRows % LANES; }
INLINE uint slice_of(uint run, uint step) { return run * kRun | step % kRun; }

INLINE void request_weights(const Call* c AND_IMAGE_PARAMETER, Matvec* m, uint first_tile, uint first_slice) {
  UNROLL(step, DEPTH) UNROLL(t, TILES) {
    uint run = kHasTail ? LEAST(my_run(first_slice, step), kSlices / kRun - 1) : my_run(first_slice, step);
    uint tile = first_tile + THREAD / kTileRows / LANES * TILES + t;
    m->raws[step][t] = fetch_my_row(c AND_IMAGE, m->weights_at, tile, slice_of(run, step));
  }
}

INLINE const global uint* input_row(const Call* c, const Matvec* m, uint token) {
  return c->work + c->args.operand.encoded + min(m->first_input + token, c->args.rows - 1) * kEncodedWords;
}

INLINE uint4 input_quad(const Call* c, const Matvec* m, uint token, uint quad) {
  return FUSED != 0 ? m->fused_row[quad] : QUADS(input_row(c, m, token))[quad];
}

INLINE void multiply(const Call* c, Matvec* m, const uint step, uint slice) {
  Slice weights[TILES];
  UNROLL(t, TILES) weights[t] = expand(c, m->raws[step][t], THREAD % kTileRows, slice);
#ifdef INTEGER_DOT
  UNROLL(token, TOKENS) {
    uint4 low = input_quad(c, m, token, 2 * slice), high = input_quad(c, m, token, 2 * slice + 1);
    uint pair = kScalesAt / 2 + slice;
    uint2 scales = FUSED != 0 ? ((const local uint2*)m->fused_row)[pair] : PAIRS_OF(input_row(c, m, token))[pair];
    UNROLL(t, TILES) m->sums[token][t] = add_product(m->sums[token][t], &weights[t], low, high, as_float2(scales));
  }
#else
  UNROLL(quad, 8) UNROLL(t, TILES) {
    float4 w = weight_quad(weights[t], quad);
    UNROLL(token, TOKENS) m->sums[token][t] = add_dot(m->sums[token][t], w, as_float4(input_quad(c, m, token, 8 * slice + quad)));
  }
#endif
}

// `partial_sums` is [token][tile of a thread][thread].
INLINE void add_up_and_write(const Call* c, const Matvec* m, local float* partial_sums, uint first_tile, float fused_factor) {
  UNROLL(token, TOKENS) UNROLL(t, TILES) {
    float sum = m->sums[token][t];
    if (kJoinedLanes > 1) sum += as_float(shuffle_xor(as_uint(sum), (uint)kTileRows));
    partial_sums[(token * TILES + t) * THREADS + THREAD] = sum;
  }
  BARRIER;
  const uint tile_results = kGroupTiles / kTilesAResult;
  for (uint i = THREAD; i < TOKENS * tile_results * kTileRows; i += THREADS) {
    uint row = i % kTileRows, tile = i / kTileRows % tile_results * kTilesAResult, token = i / kTileRows / tile_results;
    if (ROUTED == 0 && m->first_input + token >= c->args.rows) break;
    Target target = target_of(c, first_tile + tile, row);
    const local float* first = partial_sums + (token * TILES + tile % TILES) * THREADS + tile / TILES * LANES * kTileRows + row;
    float totals[2] = {0, 0};
    UNROLL(part, kTilesAResult) UNROLL(lane, LANES / kJoinedLanes) totals[part] += first[part * THREADS + lane * kJoinedLanes * kTileRows];
    float factor = FUSED != 0 ? fused_factor : FLOATS(input_row(c, m, token))[kFactorAt];
    write_result(c, target, c->group.y * TOKENS + token, (float2)(totals[0], totals[1]) * factor);
  }
}

KERNEL {
  OPEN_CALL(c);
  local Exchanged exchanged;
  local Shares shares;
  local Book book;
  local uint4 fused_row[FUSED != 0 ? kFactorAt / 4 : 1];
  local float partial_sums[TOKENS * TILES * THREADS];
  c->exchanged = exchanged;
  c->shares = shares;
  c->book = book;

  Matvec matvec, *const m = &matvec;
  m->fused_row = fused_row;
  m->first_input = ROUTED != 0 ? c->group.y / c->args.choices_an_input : c->group.y * TOKENS;
  m->weights_at = c->args.piece.at;
  Held held;
  if (FUSED != 0) request_operand(c, &held, m->first_input, 0);
  uint first_tile = c->group.x * kGroupTiles, end_tile = piece_tiles(c);
  if (ROUTED != 0) {
    uint expert = convert_uint_sat(FLOATS(work)[c->args.routing + 2 * c->group.y]);
    if (has_expert(c, expert)) m->weights_at = expert_at(c, expert);
    if (!has_expert(c, expert)) end_tile = 0;
  }
  request_weights(c AND_IMAGE, m, first_tile, 0);
  load_book(c);
  bool writes_sum = c->group.x == 0 && end_tile > 0 && c->args.operand.sum != kNone;
  float factor = FUSED != 0 ? encode_operand(c, &held, m->first_input, writes_sum, (local uint*)fused_row) : 1;
  if (FUSED == 0 || NORMED == 0) BARRIER;

  while (first_tile < end_tile) {
    UNROLL(token, TOKENS) UNROLL(t, TILES) m->sums[token][t] = 0;
    NO_UNROLL for (uint first_slice = 0; first_slice < kSlices; first_slice += LANES * DEPTH) {
      if (first_slice > 0) request_weights(c AND_IMAGE, m, first_tile, first_slice);
      UNROLL(step, DEPTH) {
        uint slice = slice_of(my_run(first_slice, step), step);
        if (!kHasTail || slice < kSlices) multiply(c, m, step, slice);
      }
    }
    uint next_tile = first_tile + c->args.groups * kGroupTiles;
    if (next_tile < end_tile) request_weights(c AND_IMAGE, m, next_tile, 0);
    add_up_and_write(c, m, partial_sums, first_tile, factor);
    first_tile = next_tile;
    BARRIER;
  }
}
