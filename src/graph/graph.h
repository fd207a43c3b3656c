// The ops that models are made of. They are coarse, so that a back end needs few kernels and few passes over memory.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "formats/tensor.h"

namespace tovrin {

// Indices into the Graph's lists.
using ValueId = size_t;
using MatrixId = size_t;
using VectorId = size_t;
using StateId = size_t;
using RopeId = size_t;

// A value has a row for every token of a step, or only for those whose logits are wanted.
enum class RowSet { kAll, kOutputs };

// Rows of fp32, written by one op.
struct Value {
  size_t width = 0;
  RowSet rows = RowSet::kAll;
};

// One layer's keys and values, in fp16.
struct AttentionState {
  size_t kv_heads = 0;
  size_t head_dim = 0;
  size_t pool = 0;  // index into Graph::windows: layers with the same window share a page table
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

// What a projection reads: norm(x + branch_norm(branch)). The residual stream's additions and norms all happen here.
struct Operand {
  struct Addition {
    ValueId branch = 0;
    std::optional<Norm> branch_norm;
    ValueId sum = 0;  // written: the stream after the addition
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

// Norms and turns each head of q and k. Stores k and v at the row's position, and yields q.
struct RopeStore {
  ValueId q = 0;
  ValueId k = 0;
  ValueId v = 0;
  std::optional<Norm> q_norm;
  std::optional<Norm> k_norm;
  RopeId rope = 0;
  StateId state = 0;
  ValueId out = 0;
};

// Causal, within the state's window. Consecutive query heads share a key head.
struct Attention {
  ValueId q = 0;
  StateId state = 0;
  float scale = 1;
  ValueId out = 0;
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

}  // namespace ops

// In the order of Op::Action.
enum class OpKind { kEmbed, kLinear, kGatedLinear, kRopeStore, kAttention, kSelectRows, kSoftcap };

std::string_view name_of(OpKind kind);

struct Op {
  using Action = std::variant<ops::Embed, ops::Linear, ops::GatedLinear, ops::RopeStore, ops::Attention,
                              ops::SelectRows, ops::Softcap>;

  Action action;
  std::optional<size_t> layer;

  OpKind kind() const { return static_cast<OpKind>(action.index()); }
  std::vector<ValueId> inputs() const;
  std::vector<ValueId> outputs() const;
  ValueId result() const;  // the last of the outputs, found without allocating
  std::vector<MatrixId> matrices() const;
};

struct Graph {
  std::vector<Op> ops;  // in the order that they run
  std::vector<Value> values;
  std::vector<Tensor> matrices;  // stay in their format
  std::vector<Tensor> vectors;   // become fp32
  std::vector<AttentionState> states;
  std::vector<size_t> windows;  // of each kind of state; 0 is no window
  std::vector<Rope> ropes;
  size_t vocabulary_size = 0;
  ValueId logits = 0;

  // "linear (blk.3.attn_output.weight)" or "attention of layer 3"
  std::string describe(const Op& op) const;
};

}  // namespace tovrin
