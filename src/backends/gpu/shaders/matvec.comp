#version 450
// Weights of WIDTH columns times a few TOKENS. A thread takes one row of each of TILES tiles, and one LANES-th of its
// slices, DEPTH at a time. With FUSED there is one token, which each workgroup encodes for itself while its first
// weights are on their way: that costs less than a dispatch.
//
// The grid is (workgroups that stride over the tiles, runs of TOKENS or choices of an expert).
#define ARGUMENTS ProductArguments
#include "parts/common.glsl"
#include "parts/product.glsl"

shared uvec4 fused_quads[FUSED != 0 ? kSlices * kSliceQuads : 1];
shared vec2 fused_scales[FUSED != 0 && ENCODING == kBytes ? kSlices : 1];
#define STORE_QUAD(index, value) fused_quads[index] = (value)
#define STORE_WORD(index, value) fused_quads[(index) / 4][(index) % 4] = (value)
#define STORE_SCALES(slice, value) fused_scales[slice] = (value)
#define NEEDS_SUMS kHasMinimums
#include "parts/operand.glsl"

const uint kTeams = THREADS / kTileRows / LANES;
const uint kGroupTiles = kTeams * TILES;
const bool kHasTail = kSlices % (LANES * DEPTH) != 0;
#ifdef SUBGROUPS
const uint kJoinedLanes = LANES > 1 && SUBGROUP >= 2 * kTileRows ? 2 : 1;  // before they reach shared memory
#else
const uint kJoinedLanes = 1;
#endif

shared float partial_sums[TOKENS * TILES][THREADS];

uint weights_at, first_input;
Raw raws[DEPTH * TILES];
float sums[TOKENS * TILES];

// Slices of one block share its scales, which a thread that takes several in a run loads only once.
const uint kLongestRun = kBlockSlices < 4 ? kBlockSlices : 4;
const uint kRun = kLongestRun == 1 ? 1 : DEPTH % kLongestRun == 0 ? kLongestRun : DEPTH % 2 == 0 ? 2 : 1;
uint my_run(uint first_slice, uint step) { return first_slice / kRun + step / kRun * LANES + THREAD / kTileRows % LANES; }
uint slice_of(uint run, uint step) { return run * kRun | step % kRun; }

void request_weights(uint first_tile, uint first_slice) {
  UNROLL(step, DEPTH) UNROLL(t, TILES) {
    uint tile = min(first_tile + THREAD / kTileRows / LANES * TILES + t, piece_tiles() - 1);
    uint run = kHasTail ? min(my_run(first_slice, step), kSlices / kRun - 1) : my_run(first_slice, step);
    raws[step * TILES + t] = fetch(weights_at + tile * kTileWords, THREAD % kTileRows, slice_of(run, step));
  }
}

uint input_at(uint token) { return args.operand.encoded + min(first_input + token, args.rows - 1) * kEncodedWords; }
uvec4 input_quad(uint token, uint quad) { return FUSED != 0 ? fused_quads[quad] : work_quads[input_at(token) / 4 + quad]; }

void multiply(const uint step, uint slice) {
  Slice weights[TILES];
  UNROLL(t, TILES) weights[t] = expand(raws[step * TILES + t], THREAD % kTileRows, slice);
#ifdef BYTE_INPUTS
  UNROLL(token, TOKENS) {
    uvec4 low = input_quad(token, 2 * slice), high = input_quad(token, 2 * slice + 1);
    vec2 scales = FUSED != 0 ? fused_scales[slice] : uintBitsToFloat(work_pairs[(input_at(token) + kScalesAt) / 2 + slice]);
    UNROLL(t, TILES) sums[token * TILES + t] = add_product(sums[token * TILES + t], weights[t], low, high, scales);
  }
#else
  UNROLL(quad, 8) UNROLL(t, TILES) {
    vec4 w = weight_quad(weights[t], quad);
    UNROLL(token, TOKENS) sums[token * TILES + t] += dot(w, uintBitsToFloat(input_quad(token, 8 * slice + quad)));
  }
#endif
}

void add_up_and_write(uint first_tile, float fused_factor) {
  UNROLL(i, TOKENS * TILES) partial_sums[i][THREAD] = kJoinedLanes > 1 ? sums[i] + SHUFFLE(sums[i], kTileRows) : sums[i];
  barrier();
  const uint tile_results = kGroupTiles / kTilesAResult;
  for (uint i = THREAD; i < TOKENS * tile_results * kTileRows; i += THREADS) {
    uint row = i % kTileRows, tile = i / kTileRows % tile_results * kTilesAResult, token = i / kTileRows / tile_results;
    if (ROUTED == 0 && first_input + token >= args.rows) break;
    Target target = target_of(first_tile + tile, row);
    vec2 total = vec2(0);
    UNROLL(part, kTilesAResult) UNROLL(lane, LANES) if (lane % kJoinedLanes == 0) {
      total[part] += partial_sums[token * TILES + tile % TILES + part][(tile / TILES * LANES + lane) * kTileRows + row];
    }
    float factor = FUSED != 0 ? fused_factor : work_floats[input_at(token) + kFactorAt];
    write_result(target, GROUP.y * TOKENS + token, total * factor);
  }
}

void main() {
  first_input = ROUTED != 0 ? GROUP.y / args.choices_an_input : GROUP.y * TOKENS;
  if (FUSED != 0) request_operand(first_input, 0);
  weights_at = args.piece.at;
  if (ROUTED != 0) {
    uint expert = uint(work_floats[args.routing + 2 * GROUP.y]);
    if (!has_expert(expert)) return;
    weights_at = expert_at(expert);
  }
  uint first_tile = GROUP.x * kGroupTiles;
  request_weights(first_tile, 0);
  load_book(args.piece.book);
  float factor = FUSED != 0 ? encode_operand(first_input, GROUP.x == 0 && args.operand.sum != kNone) : 1;
  if (FUSED == 0 || NORMED == 0) barrier();

  for (;;) {
    UNROLL(i, TOKENS * TILES) sums[i] = 0;
    for (uint first_slice = 0; first_slice < kSlices; first_slice += LANES * DEPTH) {
      if (first_slice > 0) request_weights(first_tile, first_slice);
      UNROLL(step, DEPTH) {
        uint slice = slice_of(my_run(first_slice, step), step);
        if (!kHasTail || slice < kSlices) multiply(step, slice);
      }
    }
    uint next_tile = first_tile + args.groups * kGroupTiles;
    if (next_tile < piece_tiles()) request_weights(next_tile, 0);
    add_up_and_write(first_tile, factor);
    if (next_tile >= piece_tiles()) return;
    first_tile = next_tile;
    barrier();
  }
}
