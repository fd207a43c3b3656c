#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>

#include "formats/checkpoint.h"
#include "graph/graph.h"

namespace tovrin {

// Records a graph over a checkpoint, checking each tensor's shape as it is named. Names leave out ".weight", and
// inside a layer "blk.N." too. A projection takes its ".bias" if the checkpoint has one.
class GraphBuilder {
 public:
  struct Output {
    std::string_view name;
    size_t width = 0;
  };

  struct AttentionSpec {
    size_t kv_heads = 0;
    size_t head_dim = 0;
    float scale = 1;
    const RopeSettings& rope;
    size_t window = 0;
    std::optional<Norm> q_norm;
    std::optional<Norm> k_norm;
    std::optional<ValueId> gate;
    bool norms_values = false;
  };

  // `count` of a tensor's `total` rows or columns.
  struct Range {
    size_t first = 0;
    size_t count = 0;
    size_t total = 0;
  };

  struct ExpertsSpec {
    std::string_view gate;  // each is one tensor of [experts * rows, columns]
    std::string_view up;
    std::string_view down;
    Activation activation = Activation::kSilu;
    std::optional<ops::Experts::Shared> shared;
  };

  struct DeltaNetSpec {
    std::string_view convolution;
    std::string_view decay;       // has no ".weight"
    std::string_view alpha_bias;  // has ".bias" instead
    std::string_view norm;
  };

  explicit GraphBuilder(const Checkpoint& checkpoint) : checkpoint_(checkpoint) {}

  const ModelSettings& settings() const { return checkpoint_.settings; }
  size_t width_of(ValueId value) const { return graph_.values[value].width; }
  size_t vocabulary_size() const { return graph_.vocabulary_size; }
  bool has(std::string_view name) const;

  void enter_layer(size_t layer) { layer_ = layer; }
  void leave_layers() { layer_.reset(); }
  size_t layer() const { return layer_.value(); }

  Norm norm(std::string_view name, size_t width);
  VectorId vector(std::string_view name, std::string_view suffix, size_t width, float factor = 1);
  float scalar(std::string_view name, float if_absent);
  ValueId look_up(std::string_view table, Range columns, float scale, RowSet rows);
  ValueId embed(std::string_view table, size_t width, float scale = 1);
  ValueId input(size_t width);
  ValueId head(const Operand& input, std::string_view matrix);
  ValueId linear(const Operand& input, Output output) { return linear(input, std::array{output})[0]; }
  ValueId linear_rows(const Operand& input, std::string_view matrix, Range rows);
  ValueId gated_linear(const Operand& input, std::string_view gate, Output up, Activation activation);
  ValueId attention(ValueId q, ValueId k, ValueId v, const AttentionSpec& spec);
  ValueId borrowed_attention(ValueId q, const AttentionSpec& spec);  // over the latest state with the same window
  ValueId encoder_attention(ValueId q, ValueId k, ValueId v, const AttentionSpec& spec);  // All layers use one state.
  ValueId layer_norm(const Operand& input, std::string_view name);  // of an addition, with no norms of its own
  ValueId activate(ValueId in, Activation activation);
  ValueId pool(ValueId in);
  ValueId mix(ops::Mix op, size_t width);
  ValueId select_rows(ValueId in);
  ValueId softcap(ValueId in, float cap);

  // These take their sizes from the settings.
  ValueId route(ValueId scores, std::optional<VectorId> scales = {});
  ValueId experts(const Operand& input, ValueId choices, const ExpertsSpec& spec);
  ValueId delta_net(ValueId qkv, ValueId z, ValueId alpha, ValueId beta, const DeltaNetSpec& spec);

  template <size_t kCount>
  std::array<ValueId, kCount> linear(const Operand& input, const std::array<Output, kCount>& outputs) {
    ops::Linear op{.input = input};
    std::array<ValueId, kCount> outs{};
    for (size_t i = 0; i < kCount; ++i) {
      op.projections.push_back(projection(outputs[i], width_of(input.x)));
      op.outs.push_back(outs[i] = new_value(outputs[i].width, input.x));
    }
    record(std::move(op));
    return outs;
  }

  // A value with the same set of rows as another.
  ValueId new_value(size_t width, ValueId rows_like);

  // Refuses a checkpoint with tensors that no op used: they would be mathematics that we skipped.
  Graph finish(ValueId logits) &&;

 private:
  std::string full_name(std::string_view name, std::string_view suffix) const;
  const Tensor& find_tensor(const std::string& name) const;
  const Tensor& shaped_tensor(const std::string& name, size_t rows, size_t columns) const;
  ValueId attend(ops::RopeStore store, const AttentionSpec& spec);
  size_t use_tensor(const std::string& name, size_t rows, size_t columns, std::vector<Tensor>& list);
  MatrixId expert_stack(std::string_view name, size_t rows, size_t columns);
  Projection projection(Output output, size_t columns);
  void record(Op::Action action) { graph_.ops.push_back({std::move(action), layer_}); }

  const Checkpoint& checkpoint_;
  Graph graph_;
  std::map<std::string, size_t> used_;  // each whole tensor's index among the matrices or vectors
  std::optional<size_t> layer_;
};

// The residual stream. An addition waits for the next projection that reads the stream, and becomes part of that op.
class Residual {
 public:
  Residual(GraphBuilder& builder, ValueId start) : builder_(builder), x_(start) {}

  void add(ValueId branch);
  void add_normed(ValueId branch, std::string_view norm);
  void scale(float factor) { pending_.value().scale = factor; }  // follows an addition

  // To be given to the next op, and to that alone. Call it again for each further op that reads the same normed
  // stream: only the first carries the addition.
  Operand normed(std::string_view norm);
  Operand read(std::optional<Norm> norm = {});
  ValueId layer_normed(std::string_view norm) { return builder_.layer_norm(read(), norm); }

  // From here on, only the rows whose logits are wanted.
  void select_rows();

 private:
  GraphBuilder& builder_;
  ValueId x_;
  std::optional<Operand::Addition> pending_;
};

}  // namespace tovrin
