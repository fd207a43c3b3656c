// What matvec and matmul share: where a piece's weights are, and where its results go. parts/product.glsl describes a
// bundle.
#include "parts/weights.cl"
#include "formats/encoding.inc"

#ifdef INTEGER_DOT
INLINE int sum_of_16(uint4 x) {
  int sum = 0;
  UNROLL(i, 4) sum = add_packed_dot(sum, ELEMENT(x, i), (uchar)(1 - kCodeLift) * kEachByte);
  return sum;
}

INLINE int add_dot_of_16(int sum, const Slice* weights, const uint first, uint4 x) {
  if (kCodeLift != 0) sum -= kCodeLift * sum_of_16(x);
  UNROLL(i, 4) sum = add_packed_dot(sum, ELEMENT(x, i), weights->codes[first + i]);
  return sum;
}

// Adds a slice's product to `sum`. `scales` has the input's step, and the sum of its values.
INLINE float add_product(float sum, const Slice* weights, uint4 low, uint4 high, float2 scales) {
  int first = add_dot_of_16(0, weights, 0, low);
  if (!kHalvesDiffer) {
    sum += add_dot_of_16(first, weights, 4, high) * weights->scales[0] * scales.x;
    return kHasMinimums ? sum - weights->minimums[0] * scales.y : sum;
  }
  float product = first * weights->scales[0] + add_dot_of_16(0, weights, 4, high) * weights->scales[1];
  if (kHasMinimums) product -= sum_of_16(low) * weights->minimums[0] + sum_of_16(high) * weights->minimums[1];
  return sum + product * scales.x;
}
#endif

enum { kTilesAResult = ACTIVATION == kUngated ? 1 : 2 };

INLINE uint piece_tiles(const Call* c) {
  return ROUTED != 0 ? CEIL_DIV(c->args.widths[0], kTileRows) * kTilesAResult : c->args.piece.count;
}

INLINE bool has_expert(const Call* c, uint expert) { return expert - c->args.piece.first < c->args.piece.count; }

INLINE uint expert_at(const Call* c, uint expert) {
  return c->args.piece.at + (expert - c->args.piece.first) * piece_tiles(c) * kTileWords;
}

// A thread always takes the same row of a tile. Past the end, it takes the last tile again.
INLINE Raw fetch_my_row(const Call* c AND_IMAGE_PARAMETER, uint weights_at, uint tile, uint slice) {
  return fetch(c AND_IMAGE, weights_at + min(tile, piece_tiles(c) - 1) * kTileWords, THREAD % kTileRows, slice);
}

// Where one row of a tile goes.
typedef struct {
  uint at;  // for the first token; kNone for padding
  uint stride;
  float2 biases;
} Target;

INLINE float bias_of(const Call* c, uint biases, uint feature) { return biases == kNone ? 0 : FLOATS(c->table)[biases + feature]; }

INLINE Target target_of(const Call* c, uint tile, uint row) {
  Target target = {kNone, 0, (float2)(0)};
  if (tile >= piece_tiles(c)) return target;
  uint feature = (ROUTED != 0 ? tile : c->args.piece.first + tile) / kTilesAResult * kTileRows + row;
  UNROLL(part, PARTS / kTilesAResult) {
    if (feature < c->args.widths[part]) {
      target.at = c->args.outs[part] + feature;
      target.stride = c->args.widths[part];
      target.biases.x = bias_of(c, c->args.biases[part], feature);
      if (ACTIVATION != kUngated) target.biases.y = bias_of(c, c->args.biases[1], feature);
    }
    feature -= ROUND_UP(c->args.widths[part], kTileRows);  // wraps round once its part has passed
  }
  return target;
}

// `sums` are those of the gate and the up matrix, or else only the first counts.
INLINE void write_result(const Call* c, Target target, uint token, float2 sums) {
  sums += target.biases;
  float result = ACTIVATION == kUngated ? sums.x : activate(sums.x) * sums.y;
  if (target.at != kNone) NEW_FLOATS(c->results)[target.at + token * target.stride] = result;
}
