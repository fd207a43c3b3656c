#include "graph/subgraph.h"

#include <map>

namespace tovrin {
namespace {

// Moves items of one list to another as their ids are met.
template <typename Item>
class Renumbering {
 public:
  Renumbering(const std::vector<Item>& from, std::vector<Item>& to) : from_(from), to_(to) {}

  void operator()(size_t& id) {
    const auto [place, is_new] = ids_.try_emplace(id, to_.size());
    if (is_new) to_.push_back(from_[id]);
    id = place->second;
  }

 private:
  const std::vector<Item>& from_;
  std::vector<Item>& to_;
  std::map<size_t, size_t> ids_;
};

class Adopter {
 public:
  Adopter(const Graph& from, Graph& to)
      : matrix_(from.matrices, to.matrices),
        vector_(from.vectors, to.vectors),
        state_(from.states, to.states),
        recurrent_(from.recurrent_states, to.recurrent_states) {}

  void operator()(ops::Embed& op) { matrix_(op.table); }
  void operator()(ops::Attention& op) { state_(op.state); }
  void operator()(ops::SelectRows& /*op*/) {}
  void operator()(ops::Softcap& /*op*/) {}
  void operator()(ops::Activate& /*op*/) {}
  void operator()(ops::Pool& /*op*/) {}

  void operator()(ops::LayerNorm& op) {
    vector_(op.norm.gain);
    vector_(op.bias);
  }

  void operator()(ops::Route& op) {
    if (op.scales) vector_(*op.scales);
  }

  void operator()(ops::Mix& op) {
    for (ops::Mix::Term& term : op.terms) adopt(term.norm);
  }

  void operator()(ops::Linear& op) {
    adopt(op.input);
    for (Projection& projection : op.projections) adopt(projection);
  }

  void operator()(ops::GatedLinear& op) {
    adopt(op.input);
    adopt(op.gate);
    adopt(op.up);
  }

  void operator()(ops::RopeStore& op) {
    adopt(op.q_norm);
    adopt(op.k_norm);
    state_(op.state);
  }

  void operator()(ops::Experts& op) {
    adopt(op.input);
    for (MatrixId* id : {&op.gate, &op.up, &op.down}) matrix_(*id);
  }

  void operator()(ops::DeltaNet& op) {
    for (VectorId* id : {&op.convolution, &op.decay, &op.alpha_bias, &op.norm.gain}) vector_(*id);
    recurrent_(op.state);
  }

 private:
  void adopt(std::optional<Norm>& norm) {
    if (norm) vector_(norm->gain);
  }

  void adopt(Operand& operand) {
    if (operand.addition) adopt(operand.addition->branch_norm);
    adopt(operand.norm);
  }

  void adopt(Projection& projection) {
    matrix_(projection.matrix);
    if (projection.bias) vector_(*projection.bias);
  }

  Renumbering<Tensor> matrix_;
  Renumbering<Tensor> vector_;
  Renumbering<AttentionState> state_;
  Renumbering<DeltaNetSettings> recurrent_;
};

}  // namespace

Graph subgraph(const Graph& graph, const std::vector<bool>& marks, bool wanted) {
  Graph part{.values = graph.values,
             .windows = graph.windows,
             .ropes = graph.ropes,
             .vocabulary_size = graph.vocabulary_size,
             .logits = graph.logits,
             .hidden = graph.hidden,
             .image_rows = graph.image_rows,
             .is_encoder = graph.is_encoder};
  Adopter adopter(graph, part);
  for (size_t i = 0; i < graph.ops.size(); ++i) {
    if (marks[i] == wanted) std::visit(adopter, part.ops.emplace_back(graph.ops[i]).action);
  }
  return part;
}

}  // namespace tovrin
