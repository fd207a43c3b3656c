// What matvec and matmul share: where a piece's weights are, and where its results go.
//
// A bundle is PARTS matrices of one format, each padded to whole tiles. They follow each other, except that a gate and
// an up matrix take turns, tile by tile.
#include "parts/weights.glsl"
#include "formats/encoding.inc"

#if defined(INTEGER_DOT) && !defined(FLOAT_WEIGHTS)
#define BYTE_INPUTS
#extension GL_EXT_spirv_intrinsics : require

// OpSDot on packed bytes. Older compilers have no other way to ask for it.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int packed_dot(uint a, uint b, spirv_literal int format);

int dot_of_16(Slice weights, const uint first, uvec4 x) {
  int sum = 0;
  UNROLL(i, 4) sum += packed_dot(weights.codes[first + i], x[i], 0);
  return sum;
}

int sum_of_16(uvec4 x) {
  int sum = 0;
  UNROLL(i, 4) sum += packed_dot(kEachByte, x[i], 0);
  return sum;
}

// Adds a slice's product to `sum`. `scales` has the input's step, and the sum of its values.
float add_product(float sum, Slice weights, uvec4 low, uvec4 high, vec2 scales) {
  int first = dot_of_16(weights, 0, low), second = dot_of_16(weights, 4, high);
  if (!kHalvesDiffer) {
    sum += float(first + second) * weights.scales[0] * scales.x;
    return kHasMinimums ? sum - weights.minimums[0] * scales.y : sum;
  }
  float product = float(first) * weights.scales[0] + float(second) * weights.scales[1];
  if (kHasMinimums) product -= float(sum_of_16(low)) * weights.minimums[0] + float(sum_of_16(high)) * weights.minimums[1];
  return sum + product * scales.x;
}
#endif

const uint kTilesAResult = ACTIVATION == kUngated ? 1 : 2;

uint piece_tiles() {
  return ROUTED != 0 ? CEIL_DIV(args.widths[0], kTileRows) * kTilesAResult : args.piece.count;
}

bool has_expert(uint expert) { return expert - args.piece.first < args.piece.count; }
uint expert_at(uint expert) { return args.piece.at + (expert - args.piece.first) * piece_tiles() * kTileWords; }

// Where one row of a tile goes.
struct Target {
  uint at;  // for the first token; kNone for padding
  uint stride;
  vec2 biases;
};

float bias_of(uint biases, uint feature) { return biases == kNone ? 0 : table_floats[biases + feature]; }

Target target_of(uint tile, uint row) {
  Target target = Target(kNone, 0, vec2(0));
  if (tile >= piece_tiles()) return target;
  uint feature = (ROUTED != 0 ? tile : args.piece.first + tile) / kTilesAResult * kTileRows + row;
  UNROLL(part, PARTS / kTilesAResult) {
    if (feature < args.widths[part]) {
      target = Target(args.outs[part] + feature, args.widths[part], vec2(bias_of(args.biases[part], feature), 0));
      if (ACTIVATION != kUngated) target.biases.y = bias_of(args.biases[1], feature);
    }
    feature -= ROUND_UP(args.widths[part], kTileRows);  // wraps round once its part has passed
  }
  return target;
}

// `sums` are those of the gate and the up matrix, or else only the first counts.
void write_result(Target target, uint token, vec2 sums) {
  sums += target.biases;
  float result = ACTIVATION == kUngated ? sums.x : activate(sums.x) * sums.y;
  if (target.at != kNone) results_floats[target.at + token * target.stride] = result;
}
