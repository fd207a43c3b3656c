#include "graph/builder.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "formats/tensor_views.h"
#include "graph/rope.h"

namespace tovrin {
namespace {

template <typename T>
size_t find_or_append(std::vector<T>& list, T item) {
  const auto index = static_cast<size_t>(std::ranges::find(list, item) - list.begin());
  if (index == list.size()) list.push_back(std::move(item));
  return index;
}

}  // namespace

std::string GraphBuilder::full_name(std::string_view name, std::string_view suffix) const {
  const std::string prefix = layer_ ? fmt::format("blk.{}.", *layer_) : "";
  return fmt::format("{}{}{}{}", prefix, name, suffix.empty() ? "" : ".", suffix);
}

bool GraphBuilder::has(std::string_view name) const { return checkpoint_.tensors.contains(full_name(name, "weight")); }

const Tensor& GraphBuilder::find_tensor(const std::string& name) const {
  const auto found = checkpoint_.tensors.find(name);
  if (found == checkpoint_.tensors.end()) {
    fail("tensor {} is missing, and a {} model needs it. The model is incomplete: download or convert it again", name,
         settings().architecture);
  }
  return found->second;
}

const Tensor& GraphBuilder::shaped_tensor(const std::string& name, size_t rows, size_t columns) const {
  const Tensor& tensor = find_tensor(name);
  if (tensor.rows != rows || tensor.columns != columns) {
    fail("tensor {} is {} x {}, but the model's settings call for {} x {}. Download or convert the model again", name,
         tensor.rows, tensor.columns, rows, columns);
  }
  return tensor;
}

size_t GraphBuilder::use_tensor(const std::string& name, size_t rows, size_t columns, std::vector<Tensor>& list) {
  const Tensor& tensor = shaped_tensor(name, rows, columns);
  const auto [entry, is_new] = used_.try_emplace(name, list.size());
  if (is_new) list.push_back(tensor);
  return entry->second;
}

MatrixId GraphBuilder::expert_stack(std::string_view name, size_t rows, size_t columns) {
  const size_t count = settings().experts.count;
  const MatrixId matrix = use_tensor(full_name(name, "weight"), count * rows, columns, graph_.matrices);
  graph_.matrices[matrix].experts = count;
  return matrix;
}

Projection GraphBuilder::projection(Output output, size_t columns) {
  Projection result{.matrix = use_tensor(full_name(output.name, "weight"), output.width, columns, graph_.matrices)};
  const std::string bias = full_name(output.name, "bias");
  if (checkpoint_.tensors.contains(bias)) result.bias = use_tensor(bias, 1, output.width, graph_.vectors);
  return result;
}

ValueId GraphBuilder::new_value(size_t width, ValueId rows_like) {
  graph_.values.push_back({width, graph_.values[rows_like].rows});
  return graph_.values.size() - 1;
}

Norm GraphBuilder::norm(std::string_view name, size_t width) {
  return {use_tensor(full_name(name, "weight"), 1, width, graph_.vectors), settings().norm_epsilon};
}

VectorId GraphBuilder::vector(std::string_view name, std::string_view suffix, size_t width, float factor) {
  const VectorId id = use_tensor(full_name(name, suffix), 1, width, graph_.vectors);
  if (factor != 1) graph_.vectors[id] = transformed(graph_.vectors[id], [factor](float x) { return x * factor; });
  return id;
}

float GraphBuilder::scalar(std::string_view name, float if_absent) {
  if (!has(name)) return if_absent;
  std::vector<Tensor> alone;
  use_tensor(full_name(name, "weight"), 1, 1, alone);
  return read_floats(alone.at(0))[0];
}

ValueId GraphBuilder::look_up(std::string_view table, Range columns, float scale, RowSet rows) {
  const Tensor& tensor = shaped_tensor(full_name(table, "weight"), graph_.vocabulary_size, columns.total);
  used_.try_emplace(tensor.name);
  graph_.values.push_back({columns.count, rows});
  return graph_.lookups.emplace_back(Lookup{tensor, columns.first, scale, graph_.values.size() - 1}).out;
}

ValueId GraphBuilder::linear_rows(const Operand& input, std::string_view matrix, Range rows) {
  const Tensor& whole = shaped_tensor(full_name(matrix, "weight"), rows.total, width_of(input.x));
  used_.try_emplace(whole.name);
  graph_.matrices.push_back(row_range(whole, rows.first, rows.count));
  const ValueId out = new_value(rows.count, input.x);
  record(ops::Linear{input, {{graph_.matrices.size() - 1}}, {out}});
  return out;
}

ValueId GraphBuilder::embed(std::string_view table, size_t width, float scale) {
  const std::string name = full_name(table, "weight");
  graph_.vocabulary_size = find_tensor(name).rows;
  const ValueId out = graph_.values.size();
  graph_.values.push_back({width, RowSet::kAll});
  record(ops::Embed{use_tensor(name, graph_.vocabulary_size, width, graph_.matrices), scale, out});
  if (checkpoint_.image_encoder) graph_.image_rows = out;
  return out;
}

ValueId GraphBuilder::input(size_t width) {
  graph_.values.push_back({width, RowSet::kAll});
  return graph_.input.emplace(graph_.values.size() - 1);
}

ValueId GraphBuilder::head(const Operand& input, std::string_view matrix) {
  graph_.hidden = input.addition ? input.addition->sum : input.x;
  graph_.hidden_norm = input.norm.value();
  return linear(input, {matrix, graph_.vocabulary_size});
}

ValueId GraphBuilder::gated_linear(const Operand& input, std::string_view gate, Output up, Activation activation) {
  const size_t columns = width_of(input.x);
  const ValueId out = new_value(up.width, input.x);
  record(ops::GatedLinear{input, projection({gate, up.width}, columns), projection(up, columns), activation, out});
  return out;
}

ValueId GraphBuilder::attention(ValueId q, ValueId k, ValueId v, const AttentionSpec& spec) {
  TOVRIN_ASSERT(width_of(k) == spec.kv_heads * spec.head_dim && width_of(v) == width_of(k));
  TOVRIN_ASSERT(width_of(q) % width_of(k) == 0 && spec.rope.width <= spec.head_dim);
  TOVRIN_ASSERT(!spec.gate || width_of(*spec.gate) == width_of(q));
  const StateId state = graph_.states.size();
  graph_.states.push_back({spec.kv_heads, spec.head_dim, find_or_append(graph_.windows, spec.window)});
  return attend({.q = q, .k = k, .v = v, .k_norm = spec.k_norm, .state = state, .norms_values = spec.norms_values},
                spec);
}

ValueId GraphBuilder::borrowed_attention(ValueId q, const AttentionSpec& spec) {
  StateId state = graph_.states.size() - 1;
  while (graph_.windows[graph_.states.at(state).pool] != spec.window) --state;
  TOVRIN_ASSERT(graph_.states[state].head_dim == spec.head_dim);
  return attend({.q = q, .state = state}, spec);
}

ValueId GraphBuilder::encoder_attention(ValueId q, ValueId k, ValueId v, const AttentionSpec& spec) {
  if (!std::exchange(graph_.is_encoder, true)) return attention(q, k, v, spec);
  return attend({.q = q, .k = k, .v = v, .k_norm = spec.k_norm}, spec);
}

ValueId GraphBuilder::layer_norm(const Operand& input, std::string_view name) {
  const Operand::Addition& addition = input.addition.value();
  TOVRIN_ASSERT(!input.norm && !addition.branch_norm && addition.scale == 1);
  const size_t width = width_of(input.x);
  const ValueId out = new_value(width, input.x);
  record(ops::LayerNorm{input.x, addition.branch, addition.sum, norm(name, width), vector(name, "bias", width), out});
  return out;
}

ValueId GraphBuilder::activate(ValueId in, Activation activation) {
  const ValueId out = new_value(width_of(in), in);
  record(ops::Activate{in, activation, out});
  return out;
}

ValueId GraphBuilder::pool(ValueId in) {
  graph_.values.push_back({width_of(in), RowSet::kOutputs});
  record(ops::Pool{in, graph_.values.size() - 1});
  return graph_.values.size() - 1;
}

ValueId GraphBuilder::attend(ops::RopeStore store, const AttentionSpec& spec) {
  store.q_norm = spec.q_norm;
  store.rope = find_or_append(graph_.ropes, make_rope(spec.rope));
  store.out = new_value(width_of(store.q), store.q);
  record(store);
  const ValueId out = new_value(width_of(store.q), store.q);
  record(ops::Attention{store.out, store.state, spec.scale, out, spec.gate});
  return out;
}

ValueId GraphBuilder::mix(ops::Mix op, size_t width) {
  op.out = new_value(width, op.gate.value_or(op.terms[0].value));
  for (const ops::Mix::Term& term : op.terms) {
    TOVRIN_ASSERT(term.first_column + width <= width_of(term.value));
    TOVRIN_ASSERT(graph_.values[term.value].rows == graph_.values[op.out].rows);
  }
  record(op);
  return op.out;
}

ValueId GraphBuilder::select_rows(ValueId in) {
  const ValueId out = graph_.values.size();
  graph_.values.push_back({width_of(in), RowSet::kOutputs});
  record(ops::SelectRows{in, out});
  return out;
}

ValueId GraphBuilder::softcap(ValueId in, float cap) {
  const ValueId out = new_value(width_of(in), in);
  record(ops::Softcap{in, cap, out});
  return out;
}

ValueId GraphBuilder::route(ValueId scores, std::optional<VectorId> scales) {
  const ExpertSettings& experts = settings().experts;
  TOVRIN_ASSERT(width_of(scores) == experts.count && experts.used >= 1 && experts.used <= experts.count);
  const ValueId out = new_value(2 * experts.used, scores);
  record(ops::Route{scores, experts.used, experts.normalize, out, scales});
  return out;
}

ValueId GraphBuilder::experts(const Operand& input, ValueId choices, const ExpertsSpec& spec) {
  const size_t width = width_of(input.x);
  const size_t hidden = settings().experts.width;
  TOVRIN_ASSERT(!input.addition);
  TOVRIN_ASSERT(!spec.shared || (width_of(spec.shared->value) == width && width_of(spec.shared->gate) == 1));
  const ValueId out = new_value(width, input.x);
  record(ops::Experts{input, choices, expert_stack(spec.gate, hidden, width), expert_stack(spec.up, hidden, width),
                      expert_stack(spec.down, width, hidden), spec.activation, spec.shared, out});
  return out;
}

ValueId GraphBuilder::delta_net(ValueId qkv, ValueId z, ValueId alpha, ValueId beta, const DeltaNetSpec& spec) {
  const DeltaNetSettings& shape = settings().delta_net;
  TOVRIN_ASSERT(width_of(qkv) == shape.channels() && width_of(z) == shape.value_heads * shape.value_dim);
  TOVRIN_ASSERT(width_of(alpha) == shape.value_heads && width_of(beta) == shape.value_heads);
  TOVRIN_ASSERT(graph_.values[qkv].rows == RowSet::kAll && shape.taps >= 1);
  const ValueId out = new_value(width_of(z), qkv);
  record(ops::DeltaNet{
      .qkv = qkv,
      .z = z,
      .alpha = alpha,
      .beta = beta,
      .convolution = use_tensor(full_name(spec.convolution, "weight"), shape.channels(), shape.taps, graph_.vectors),
      .decay = use_tensor(full_name(spec.decay, ""), 1, shape.value_heads, graph_.vectors),
      .alpha_bias = use_tensor(full_name(spec.alpha_bias, "bias"), 1, shape.value_heads, graph_.vectors),
      .norm = norm(spec.norm, shape.value_dim),
      .state = graph_.recurrent_states.size(),
      .out = out});
  graph_.recurrent_states.push_back(shape);
  return out;
}

Graph GraphBuilder::finish(ValueId logits) && {
  for (const auto& [name, tensor] : checkpoint_.tensors) {
    if (!used_.contains(name)) {
      fail("tensor {} is no part of a {} model with {} layers. This variant is not supported: use another model", name,
           settings().architecture, settings().layers);
    }
  }
  TOVRIN_ASSERT(graph_.values[logits].rows == RowSet::kOutputs);
  graph_.logits = logits;
  return std::move(graph_);
}

void Residual::add(ValueId branch) {
  TOVRIN_ASSERT(!pending_ && builder_.width_of(branch) == builder_.width_of(x_));
  pending_ = {.branch = branch, .sum = builder_.new_value(builder_.width_of(x_), x_)};
}

void Residual::add_normed(ValueId branch, std::string_view norm) {
  add(branch);
  pending_->branch_norm = builder_.norm(norm, builder_.width_of(branch));
}

Operand Residual::normed(std::string_view norm) { return read(builder_.norm(norm, builder_.width_of(x_))); }

Operand Residual::read(std::optional<Norm> norm) {
  const Operand operand{x_, std::exchange(pending_, std::nullopt), norm};
  if (operand.addition) x_ = operand.addition->sum;
  return operand;
}

void Residual::select_rows() {
  TOVRIN_ASSERT(!pending_);
  x_ = builder_.select_rows(x_);
}

}  // namespace tovrin
