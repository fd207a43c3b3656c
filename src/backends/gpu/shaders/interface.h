// What the host and the shaders agree on, in the language that C++, GLSL and OpenCL C share.
//
// A dispatch sees three buffers of 32-bit words, and its arguments are offsets into them:
//   table   the model's vectors and codebooks, then the description of the step
//   work    the arena, then scratch
//   data    weights, one layer's state, or memory that the host sees
#ifdef __cplusplus
#pragma once

#include <cstdint>

namespace tovrin::gpu {

using uint = uint32_t;
#endif

const uint kNone = 0xffffffffU;  // in place of an offset or a slot
const uint kTileRows = 16;
const uint kSliceColumns = 32;
const uint kPagePositions = 64;
const uint kMostParts = 4;

// ENCODING: how a product's input rows are kept. A row holds its slices, then their scales if it is in bytes, and ends
// in 8 words of which the first is a factor for the whole row.
const uint kFloats = 0;
const uint kBytes = 1;
const uint kHalves = 2;

// ADDITION
const uint kNoBranch = 0;
const uint kPlainBranch = 1;
const uint kNormedBranch = 2;

// ACTIVATION
const uint kUngated = 0;
const uint kSilu = 1;
const uint kGelu = 2;

// NORMED, in attention, if values are normed as well as queries and keys
const uint kNormedValues = 2;

// FUSED, in attention
const uint kStores = 1;
const uint kOnlyTurns = 2;

// One sequence's rows in the step.
struct StepChunk {
  uint first_row;
  uint rows;
  uint position;  // of the first
  uint start_slot;
};

struct StepRow {
  uint token;
  uint position;
  uint chunk;
  uint slot_after;
};

struct BeginArguments {
  uint step;  // where its `words` go in the table
  uint words;
  uint rows;  // of StepRow, from the start of the step
  uint row_count;
  uint ropes;  // `pair_count` pairs of a frequency and a magnitude, for all ropes together
  uint pair_count;
  uint turns;  // in the table: [row][cosines, sines][pair_count]
};

// `count` words go from `from` to `to`. Those of each row do, if there are `rows`.
struct CopyArguments {
  uint from;
  uint to;
  uint count;
  uint rows;  // in the table: the row that each row comes from
  float cap;
};

// norm(sum_scale * (x + branch_norm(branch)))
struct OperandArguments {
  uint x;
  uint branch;
  uint sum;  // or kNone, if another dispatch writes it
  uint branch_gain;
  float branch_epsilon;
  uint gain;
  float epsilon;
  uint encoded;
  float sum_scale;
};

// A piece of a bundle: some of its tiles, or all the tiles of some of its experts.
struct PieceArguments {
  uint at;
  uint first;
  uint count;
  uint book;
};

struct EmbedArguments {
  PieceArguments piece;
  uint rows;
  uint to;
  float scale;
};

// With experts, an output row is a choice: a token and one of its experts.
struct ProductArguments {
  OperandArguments operand;
  PieceArguments piece;
  uint rows;
  uint groups;  // along x, over which matvec strides
  uint outs[kMostParts];
  uint widths[kMostParts];
  uint biases[kMostParts];
  uint routing;           // Route's result for matvec, and the jobs for matmul
  uint choices_an_input;  // that read the same input row
};

// A job is an expert, the offset of a list of choices, their count, and a spare word.
struct SortArguments {
  uint choices;
  uint choice_count;
  uint jobs;
  uint job_count;
  uint lists;
};

struct GateArguments {
  uint gate;
  uint up;  // or kNone
  uint to;
  uint count;
};

struct LayerNormArguments {
  uint x;
  uint branch;
  uint sum;
  uint gain;
  uint bias;
  float epsilon;
  uint to;
};

// Counts are in words.
struct PoolArguments {
  uint from;
  uint from_count;
  uint to;
  uint to_count;
};

struct RouteArguments {
  uint scores;
  uint to;
  uint normalize;
  uint scales;
};

struct MixTerm {
  uint at;
  uint stride;
  uint gain;  // kNone if it has no norm
  float epsilon;
};

struct MixArguments {
  MixTerm a;
  MixTerm b;
  float scale;
  uint gate;
  uint to;
};

struct CombineArguments {
  uint products;
  uint choices;
  uint shared_value;
  uint shared_gate;
  uint to;
};

struct AttentionArguments {
  uint q;
  uint k;
  uint v;
  uint q_gain;
  float q_epsilon;
  uint k_gain;
  float k_epsilon;
  uint cosines;
  uint pair_count;  // as in BeginArguments
  uint rows;
  uint chunks;
  uint sights;  // the last position that each row sees, or kNone if that is its own
  uint pages;   // of the first chunk
  uint page_stride;
  uint kv_heads;
  uint group;  // query heads for each of them
  uint window;
  float scale;
  uint gate;
  uint splits;
  uint partials;  // [row][head][split]: a head's sums, its greatest score and its total weight
  uint to;
};

struct DeltaArguments {
  uint qkv;
  uint z;
  uint alpha;
  uint beta;
  uint convolution;
  uint decay;
  uint alpha_bias;
  uint gain;
  float epsilon;
  uint rows;
  uint chunks;
  uint key_heads;
  uint value_heads;
  uint value_dim;
  uint slot_words;
  uint history;  // within a slot, after S as [value head][value_dim][key_dim, rounded up to 4]
  uint mixed;    // [row][channel], after the convolution
  uint rates;    // [row][value head][decay, beta]
  uint recalled;
  uint to;
};

#ifdef __cplusplus
}  // namespace tovrin::gpu
#endif
