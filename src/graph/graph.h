// The ops that models are made of. They are coarse, so that a back end needs few kernels and few passes over memory.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "formats/model_settings.h"
#include "formats/tensor.h"

namespace tovrin {

// Indices into the Graph's lists.
using ValueId = size_t;
using MatrixId = size_t;
using VectorId = size_t;
using StateId = size_t;
using RecurrentId = size_t;
using RopeId = size_t;

// A value has a row for every token of a step, or only for those whose logits are wanted.
enum class RowSet { kAll, kOutputs };

// Rows of fp32, written by one op.
struct Value {
  size_t width = 0;
  RowSet rows = RowSet::kAll;
};

// One layer's keys and values, each in F16 or Q8_0. Q8_0 rounds each position alone, in blocks of 32 along a head, of
// which the last may be short. What a format cannot hold reads back as NaN or infinity, and must reach the output.
struct AttentionState {
  size_t kv_heads = 0;
  size_t head_dim = 0;
  size_t pool = 0;  // index into Graph::windows: layers with the same window share a page table
  WeightFormat key_format = WeightFormat::F16;
  WeightFormat value_format = WeightFormat::F16;
};

// Turns the pair (i, i + pairs) of a head by position * frequencies[i].
struct Rope {
  std::vector<float> frequencies;
  float magnitude = 1;

  bool operator==(const Rope&) const = default;
};

// x * gain / sqrt(mean(x^2) + epsilon)
struct Norm {
  VectorId gain = 0;
  float epsilon = 0;
};

// What a projection reads: norm(scale * (x + branch_norm(branch))). The residual stream's additions and norms all
// happen here.
struct Operand {
  struct Addition {
    ValueId branch = 0;
    std::optional<Norm> branch_norm;
    ValueId sum = 0;  // written: the stream after the addition
    float scale = 1;
  };

  ValueId x = 0;
  std::optional<Addition> addition;
  std::optional<Norm> norm;
};

struct Projection {
  MatrixId matrix = 0;
  std::optional<VectorId> bias;
};

enum class Activation { kSilu, kGeluTanh };

namespace ops {

// Leaves the rows of images as the caller wrote them.
struct Embed {
  MatrixId table = 0;
  float scale = 1;
  ValueId out = 0;
};

// Projections that share an input, in any mix of formats.
struct Linear {
  Operand input;
  std::vector<Projection> projections;
  std::vector<ValueId> outs;
};

// activation(gate x) * (up x)
struct GatedLinear {
  Operand input;
  Projection gate;
  Projection up;
  Activation activation = Activation::kSilu;
  ValueId out = 0;
};

// Norms and turns each head of q and k. Stores k and v at the row's position, and yields q. A layer that reads
// another's state has neither k nor v, and then q may have only the output rows.
struct RopeStore {
  ValueId q = 0;
  std::optional<ValueId> k;
  std::optional<ValueId> v;
  std::optional<Norm> q_norm;
  std::optional<Norm> k_norm;
  RopeId rope = 0;
  StateId state = 0;
  ValueId out = 0;
  bool norms_values = false;  // as k_norm does, but with no gain
};

// Within the state's window, and as far ahead as each row of the batch sees. Consecutive query heads share a key head.
struct Attention {
  ValueId q = 0;
  StateId state = 0;
  float scale = 1;
  ValueId out = 0;
  std::optional<ValueId> gate;  // out *= sigmoid(gate)
};

// Keeps the rows whose logits are wanted.
struct SelectRows {
  ValueId in = 0;
  ValueId out = 0;
};

// cap * tanh(in / cap)
struct Softcap {
  ValueId in = 0;
  float cap = 1;
  ValueId out = 0;
};

// Takes the softmax of a row of scores, and keeps the `used` greatest, ties going to the lower id. A row of `out` holds
// pairs of an expert's id, as a float, and its weight, in ascending id. A score that is not finite makes the row's
// weights NaN, and its ids are still distinct and in range.
struct Route {
  ValueId scores = 0;
  size_t used = 0;
  bool normalize = true;  // the kept weights are scaled to sum to 1
  ValueId out = 0;
  std::optional<VectorId> scales;  // and then each is multiplied by its expert's
};

// The sum, in ascending id, of weight * down(activation(gate x) * (up x)) over a row's chosen experts, and then of
// sigmoid(shared.gate) * shared.value. The three matrices are stacks of experts, in any mix of formats.
struct Experts {
  struct Shared {
    ValueId value = 0;
    ValueId gate = 0;  // one wide
  };

  Operand input;        // has no addition
  ValueId choices = 0;  // from Route
  MatrixId gate = 0;
  MatrixId up = 0;
  MatrixId down = 0;
  Activation activation = Activation::kSilu;
  std::optional<Shared> shared;
  ValueId out = 0;
};

// A gated delta net (Yang et al., 2025), token by token. With S of [key_dim, value_dim] for each value head:
//   q, k, v = silu(causal convolution of qkv), then q = l2(q) / sqrt(key_dim) and k = l2(k)
//   S *= exp(decay * softplus(alpha + alpha_bias))
//   S += k (sigmoid(beta) * (v - S^T k))^T
//   out = norm(S^T q) * silu(z)
// The state is S and the last `taps - 1` rows of qkv, in fp32.
struct DeltaNet {
  static constexpr float kL2Epsilon = 1e-6F;  // l2(x) = x / sqrt(sum(x^2) + this)

  ValueId qkv = 0;
  ValueId z = 0;
  ValueId alpha = 0;  // this, `beta`, `decay` and `alpha_bias` have one element for each value head
  ValueId beta = 0;
  VectorId convolution = 0;  // [channels][taps], the last tap being the row's own
  VectorId decay = 0;        // negative
  VectorId alpha_bias = 0;
  Norm norm;  // of each value head
  RecurrentId state = 0;
  ValueId out = 0;
};

// scale * (norm(a) + norm(b)), times activation(gate) if there is one.
struct Mix {
  struct Term {
    ValueId value = 0;
    size_t first_column = 0;  // it may be wider than `out`
    std::optional<Norm> norm;
  };

  std::array<Term, 2> terms;
  float scale = 1;
  std::optional<ValueId> gate;
  Activation activation = Activation::kSilu;
  ValueId out = 0;
};

// Writes sum = x + branch, and out = norm(sum - mean(sum)) + bias.
struct LayerNorm {
  ValueId x = 0;
  ValueId branch = 0;
  ValueId sum = 0;
  Norm norm;
  VectorId bias = 0;
  ValueId out = 0;
};

struct Activate {
  ValueId in = 0;
  Activation activation = Activation::kSilu;
  ValueId out = 0;
};

// With n output rows, the ith is the mean of the rows i, i + n, i + 2n and so on.
struct Pool {
  ValueId in = 0;
  ValueId out = 0;
};

}  // namespace ops

// In the order of Op::Action.
enum class OpKind {
  kEmbed,
  kLinear,
  kGatedLinear,
  kRopeStore,
  kAttention,
  kSelectRows,
  kSoftcap,
  kRoute,
  kExperts,
  kDeltaNet,
  kMix,
  kLayerNorm,
  kActivate,
  kPool
};

std::string_view name_of(OpKind kind);

struct Op {
  using Action = std::variant<ops::Embed, ops::Linear, ops::GatedLinear, ops::RopeStore, ops::Attention,
                              ops::SelectRows, ops::Softcap, ops::Route, ops::Experts, ops::DeltaNet, ops::Mix,
                              ops::LayerNorm, ops::Activate, ops::Pool>;

  Action action;
  std::optional<size_t> layer;

  OpKind kind() const { return static_cast<OpKind>(action.index()); }
  std::vector<ValueId> inputs() const;
  std::vector<ValueId> outputs() const;
  ValueId result() const;  // the last of the outputs, found without allocating
  std::vector<MatrixId> matrices() const;
};

// Some columns of each token's row in a table that is too large to load. The host reads them from the file at each
// step.
struct Lookup {
  Tensor table;
  size_t first_column = 0;
  float scale = 1;
  ValueId out = 0;
};

struct Graph {
  std::vector<Op> ops;  // in the order that they run
  std::vector<Value> values;
  std::vector<Tensor> matrices;  // stay in their format
  std::vector<Tensor> vectors;   // become fp32, row after row
  std::vector<AttentionState> states;
  std::vector<size_t> windows;  // of each kind of state; 0 is no window
  std::vector<DeltaNetSettings> recurrent_states;
  std::vector<Rope> ropes;
  size_t vocabulary_size = 0;
  ValueId logits = 0;
  ValueId hidden = 0;  // the stream at its end, which the head reads through `hidden_norm`
  Norm hidden_norm;
  std::optional<ValueId> input;  // rows that the caller gives beside the tokens
  std::vector<Lookup> lookups;
  std::optional<ValueId> image_rows;  // the embedding, if the caller may write images into it
  bool is_encoder = false;            // its only step is a whole context, whose rows all see each other

  bool attends_with_outputs() const;  // whether some attention has only the output rows

  // "linear (blk.3.attn_output.weight)" or "attention of layer 3"
  std::string describe(const Op& op) const;
};

}  // namespace tovrin
