#include "graph/graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace tovrin {
namespace {

struct Ports {
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<MatrixId> matrices;
};

Ports ports_of(const Operand& operand, const std::vector<Projection>& projections, const std::vector<ValueId>& outs) {
  Ports ports{.inputs = {operand.x}};
  if (operand.addition) {
    ports.inputs.push_back(operand.addition->branch);
    ports.outputs.push_back(operand.addition->sum);
  }
  for (const ValueId out : outs) ports.outputs.push_back(out);
  for (const Projection& projection : projections) ports.matrices.push_back(projection.matrix);
  return ports;
}

Ports ports_of(const ops::Embed& op) { return {{}, {op.out}, {op.table}}; }
Ports ports_of(const ops::Linear& op) { return ports_of(op.input, op.projections, op.outs); }
Ports ports_of(const ops::GatedLinear& op) { return ports_of(op.input, {op.gate, op.up}, {op.out}); }
Ports ports_of(const ops::SelectRows& op) { return {{op.in}, {op.out}}; }
Ports ports_of(const ops::Softcap& op) { return {{op.in}, {op.out}}; }
Ports ports_of(const ops::LayerNorm& op) { return {{op.x, op.branch}, {op.sum, op.out}}; }
Ports ports_of(const ops::Activate& op) { return {{op.in}, {op.out}}; }
Ports ports_of(const ops::Pool& op) { return {{op.in}, {op.out}}; }
Ports ports_of(const ops::Route& op) { return {{op.scores}, {op.out}}; }
Ports ports_of(const ops::DeltaNet& op) { return {{op.qkv, op.z, op.alpha, op.beta}, {op.out}}; }

Ports ports_of(const ops::RopeStore& op) {
  return {op.k ? std::vector{op.q, *op.k, *op.v} : std::vector{op.q}, {op.out}};
}

Ports ports_of(const ops::Mix& op) {
  Ports ports{{op.terms[0].value, op.terms[1].value}, {op.out}};
  if (op.gate) ports.inputs.push_back(*op.gate);
  return ports;
}

Ports ports_of(const ops::Attention& op) {
  Ports ports{{op.q}, {op.out}};
  if (op.gate) ports.inputs.push_back(*op.gate);
  return ports;
}

Ports ports_of(const ops::Experts& op) {
  Ports ports = ports_of(op.input, {{op.gate}, {op.up}, {op.down}}, {op.out});
  ports.inputs.push_back(op.choices);
  if (op.shared) {
    ports.inputs.push_back(op.shared->value);
    ports.inputs.push_back(op.shared->gate);
  }
  return ports;
}

Ports ports_of(const Op& op) {
  return std::visit([](const auto& action) { return ports_of(action); }, op.action);
}

}  // namespace

std::string_view name_of(OpKind kind) {
  constexpr std::array kNames{"embed", "linear",  "gated_linear", "rope_store", "attention",  "select_rows", "softcap",
                              "route", "experts", "delta_net",    "mix",        "layer_norm", "activate",    "pool"};
  static_assert(kNames.size() == std::variant_size_v<Op::Action>);
  return kNames[static_cast<size_t>(kind)];
}

std::vector<ValueId> Op::inputs() const { return ports_of(*this).inputs; }
std::vector<ValueId> Op::outputs() const { return ports_of(*this).outputs; }
std::vector<MatrixId> Op::matrices() const { return ports_of(*this).matrices; }

ValueId Op::result() const {
  return std::visit(
      [](const auto& op) {
        if constexpr (requires { op.outs; }) {
          return op.outs.back();
        } else {
          return op.out;
        }
      },
      action);
}

bool Graph::attends_with_outputs() const {
  return std::ranges::any_of(ops, [&](const Op& op) {
    return op.kind() == OpKind::kAttention && values[op.result()].rows == RowSet::kOutputs;
  });
}

std::string Graph::describe(const Op& op) const {
  std::string names;
  for (const MatrixId matrix : op.matrices()) names += (names.empty() ? "" : ", ") + matrices[matrix].name;
  if (!names.empty()) return fmt::format("{} ({})", name_of(op.kind()), names);
  if (op.layer) return fmt::format("{} of layer {}", name_of(op.kind()), *op.layer);
  return std::string(name_of(op.kind()));
}

}  // namespace tovrin
