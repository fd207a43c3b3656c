#version 450
// Weights of WIDTH columns times many tokens. A workgroup expands DEPTH slices of its rows into shared memory at a time,
// beside those of its tokens, while the next are on their way. Its teams stand in a grid with TEAMS along the rows, and
// each multiplies TILES tiles by TOKENS tokens.
//
// The grid is (runs of tokens or jobs of an expert, runs of tiles).
#ifdef MATRICES
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#define TEAM_THREADS SUBGROUP
#define TEAM gl_SubgroupID
#else
#define TEAM_THREADS kTileRows
#define TEAM (THREAD / kTileRows)
#endif
#define ARGUMENTS ProductArguments
#include "parts/common.glsl"
#include "parts/product.glsl"

const uint kRows = TEAMS * TILES * kTileRows;
const uint kTokens = THREADS / TEAM_THREADS / TEAMS * TOKENS;
#define TEAM_ROW (TEAM % TEAMS * TILES * kTileRows)
#define TEAM_TOKEN (TEAM / TEAMS * TOKENS)

shared uint token_outputs[kTokens];  // the row that each token's results go to
shared uint token_inputs[kTokens];   // where its encoded row starts
uint token_count;

uint first_tile() { return GROUP.y * TEAMS * TILES; }
float token_factor(uint token) { return work_floats[token_inputs[token] + kFactorAt]; }

// Each tier gives put_weights, put_input, put_input_scales, start, multiply and finish.
#ifdef MATRICES
#include "parts/matrix_tier.glsl"
#else
#include "parts/scalar_tiers.glsl"
#endif

// The shares of one step's loads: a row's slice, a quad of a token, and the scales of a token's slice.
const uint kWeightItems = kRows * DEPTH, kInputItems = kTokens * DEPTH * kSliceQuads;
const uint kScaleItems = ENCODING == kBytes ? kTokens * DEPTH : 0;
#define FOR_MY(count) UNROLL(turn, CEIL_DIV(count, THREADS)) if (count % THREADS == 0 || ITEM < count)
#define ITEM (turn * THREADS + THREAD)

Raw raws[CEIL_DIV(kWeightItems, THREADS)];
uvec4 inputs[CEIL_DIV(kInputItems, THREADS)];
uvec2 input_scales[CEIL_DIV(kTokens * DEPTH, THREADS)];

void request(uint weights_at, uint first_slice) {
  FOR_MY(kWeightItems) {
    uint tile = min(first_tile() + ITEM % kRows / kTileRows, piece_tiles() - 1);
    raws[turn] = fetch(weights_at + tile * kTileWords, THREAD % kTileRows, first_slice + ITEM / kRows);
  }
  FOR_MY(kInputItems) {
    const uint quads = DEPTH * kSliceQuads;
    inputs[turn] = work_quads[token_inputs[ITEM / quads] / 4 + first_slice * kSliceQuads + ITEM % quads];
  }
  FOR_MY(kScaleItems) {
    input_scales[turn] = work_pairs[(token_inputs[ITEM / DEPTH] + kScalesAt) / 2 + first_slice + ITEM % DEPTH];
  }
}

void put_all(uint first_slice) {
  FOR_MY(kWeightItems) {
    put_weights(ITEM % kRows, ITEM / kRows, expand(raws[turn], THREAD % kTileRows, first_slice + ITEM / kRows));
  }
  FOR_MY(kInputItems) put_input(ITEM / (DEPTH * kSliceQuads), ITEM % (DEPTH * kSliceQuads), inputs[turn]);
  FOR_MY(kScaleItems) put_input_scales(ITEM / DEPTH, ITEM % DEPTH, uintBitsToFloat(input_scales[turn]));
}

void main() {
  uvec4 job = ROUTED != 0 ? work_quads[args.routing / 4 + GROUP.x] : uvec4(0);
  token_count = ROUTED != 0 ? job.z : min(kTokens, args.rows - GROUP.x * kTokens);
  if (ROUTED != 0 && (token_count == 0 || !has_expert(job.x))) return;
  uint weights_at = ROUTED != 0 ? expert_at(job.x) : args.piece.at;

  for (uint i = THREAD; i < kTokens; i += THREADS) {
    uint token = min(i, token_count - 1), row = ROUTED != 0 ? work[job.y + token] : GROUP.x * kTokens + token;
    token_outputs[i] = row;
    token_inputs[i] = args.operand.encoded + (ROUTED != 0 ? row / args.choices_an_input : row) * kEncodedWords;
  }
  load_book(args.piece.book);
  barrier();

  start();
  request(weights_at, 0);
  [[dont_unroll]] for (uint first_slice = 0; first_slice < kSlices; first_slice += DEPTH) {
    put_all(first_slice);
    barrier();
    if (first_slice + DEPTH < kSlices) request(weights_at, first_slice + DEPTH);
    if (TEAM_TOKEN < token_count) multiply();
    barrier();
  }
  finish();
}
