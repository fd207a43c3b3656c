#include "formats/mnn/graph.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "formats/mnn/ops.h"
#include "formats/model_limits.h"
#include "formats/reader_support.h"

namespace tovrin::mnn {
namespace {

// The exporter's "/layers.3/mlp/up_proj/Linear" is gguf2mnn.py's "blk.3.ffn_up".
std::string matrix_name(std::string_view op) {
  constexpr std::pair<std::string_view, std::string_view> kMatrices[] = {
      {"self_attn/q", "attn_q"}, {"self_attn/k", "attn_k"}, {"self_attn/v", "attn_v"}, {"self_attn/o", "attn_output"},
      {"mlp/gate", "ffn_gate"},  {"mlp/up", "ffn_up"},      {"mlp/down", "ffn_down"}};
  if (op == "/lm/lm_head/Linear" || op == "output") return "output";
  const size_t first_digit = std::min(op.find_first_of("0123456789"), op.size());
  const std::string_view layer = op.substr(first_digit, op.find_first_not_of("0123456789", first_digit) - first_digit);
  for (const auto& [module, matrix] : kMatrices) {
    std::string name = fmt::format("blk.{}.{}", layer, matrix);
    if (op == name || op == fmt::format("/layers.{}/{}_proj/Linear", layer, module)) return name;
  }
  fail_unknown_family(fmt::format("it has the matrix {}", quote(op)));
}

class GraphReader {
 public:
  explicit GraphReader(std::shared_ptr<const File> weights) : weights_(std::move(weights)) {}

  StoredGraph read(const FlatTable& net) && {
    if (!net.bytes(10, 4).empty()) fail_unknown_family("it has subgraphs, as a mixture of experts does");
    for (const FlatTable& op : net.tables(3, kMaxOps)) read_op(op);
    if (!graph_.tensors.contains("output.weight")) fail_unknown_family("it has no output head");
    return std::move(graph_);
  }

 private:
  void read_op(const FlatTable& op) {
    const auto type = op.scalar<int32_t>(5);
    const auto parameters = [&] { return required(op.table(2)); };
    if (type == kConstant) read_constant(parameters());
    if (type == kLayerNorm) read_norm(parameters());
    if (type == kFusedLinear) read_fused_linear(matrix_name(op.bytes(3)), parameters());
    if (type == kConvolution) {
      if (graph_.tensors.empty()) graph_.is_from_gguf = !op.bytes(3).starts_with('/');
      read_linear(matrix_name(op.bytes(3)), parameters());
    }
    if (type == kRope) {
      for (const size_t slot : {4U, 5U}) {
        if (const std::optional<FlatTable> norm = parameters().table(slot)) read_norm(*norm, true);
      }
    }
  }

  // It has the name of one of its members, and may have taken in the norm before it.
  void read_fused_linear(const std::string& member, const FlatTable& fused) {
    using Names = std::vector<std::string_view>;
    const Names names =
        fused.scalar<uint8_t>(1) != 0 ? Names{"ffn_gate", "ffn_up"} : Names{"attn_q", "attn_k", "attn_v"};
    const std::vector<FlatTable> matrices = fused.tables(0, kMaxOps);
    if (matrices.size() != names.size()) fail_unknown_family(fmt::format("it fuses {} matrices", matrices.size()));
    if (fused.scalar<uint8_t>(2) != 0) read_norm(required(fused.table(3)));
    for (size_t i = 0; i < names.size(); ++i) {
      read_linear(fmt::format("{}{}", member.substr(0, member.rfind('.') + 1), names[i]), matrices[i]);
    }
  }

  void read_norm(const FlatTable& norm, bool is_in_rope = false) {
    if (norm.scalar<uint8_t>(6) == 0) fail_unknown_family("it has a layer norm that is no RMS norm");
    if (graph_.norms.size() > 6 * kMaxLayers) fail("it has more norms than {} layers have", kMaxLayers);
    graph_.norms.push_back({stored_floats("a norm", norm, 2, 5, weights_), norm.scalar<float>(1), is_in_rope});
    count_floats(graph_.norms.back().gain.columns);
  }

  // RoPE is a vector of frequencies, which falls from 1, or a table of their sines by position.
  void read_constant(const FlatTable& constant) {
    constexpr int32_t kFloat = 1;
    constexpr int32_t kTablePositions = 2048;
    const std::vector<int32_t> shape = constant.vector<int32_t>(0, 8);
    if (constant.scalar<int32_t>(2, kFloat) != kFloat || std::ranges::count(shape, 0) > 0) return;
    const std::vector<uint64_t> external = constant.vector<uint64_t>(9, 2);
    const std::vector<float> values =
        external.size() < 2 ? constant.vector<float>(7, kMaxHeadDim)
                            : read_floats(stored_tensor("a constant", WeightFormat::F32, 1,
                                                        std::min(external[1] / 4, kMaxHeadDim), weights_, external[0]));
    count_floats(values.size());
    if (values.size() == 1) graph_.scalars.push_back(values[0]);
    if (values.size() < 2) return;

    if (shape.size() == 2 && shape[0] == kTablePositions && values[0] == 0) {
      const auto pairs = static_cast<size_t>(shape[1]);
      if (pairs < 2 || pairs > values.size() / 2) return;
      std::vector<double>& frequencies = graph_.frequencies.emplace_back();
      for (const float sine : std::span(values).subspan(pairs, pairs)) frequencies.push_back(std::asin(double{sine}));
    } else if (values[0] == 1 && values[1] < 1 && values.back() >= 0 && values.back() < 0.1F &&
               std::ranges::is_sorted(values, std::greater())) {
      graph_.frequencies.emplace_back(values.begin(), values.end());
    }
  }

  void read_linear(const std::string& name, const FlatTable& convolution) {
    StoredLinear linear = stored_linear(name, convolution, weights_);
    // safetensors2mnn.py gives ops the same names as gguf2mnn.py.
    if (linear.is_quantised && graph_.tensors.empty() && !may_be_from_gguf(linear.packed)) graph_.is_from_gguf = false;
    linear.packed.is_from_gguf = graph_.is_from_gguf;
    if (name == "output") graph_.head_at = linear.packed.codes_at;
    add(linear.matrix());
    count_floats(linear.bias.columns);
    const auto is_not_zero = [](float value) { return value != 0; };
    if (linear.bias.columns > 0 && std::ranges::any_of(read_floats(linear.bias), is_not_zero))
      add(std::move(linear.bias));
  }

  void add(Tensor tensor) {
    if (graph_.tensors.size() > kMaxTensors) fail("it has more than {} tensors", kMaxTensors);
    const std::string name = tensor.name;
    if (!graph_.tensors.emplace(name, std::move(tensor)).second) fail("{} occurs twice. Download it again", name);
  }

  // Many ops may refer to the same bytes, so the files' sizes do not bound the work.
  void count_floats(size_t count) {
    floats_ += count;
    if (floats_ > kMaxGraphBytes / sizeof(float)) fail("its norms, biases and constants take more than 256 MiB");
  }

  std::shared_ptr<const File> weights_;
  StoredGraph graph_;
  size_t floats_ = 0;
};

}  // namespace

void fail_unknown_family(std::string_view evidence) {
  fail("{}. Of MNN models, Tovrin runs the families llama, qwen2, qwen3 and gemma3. Use this model's GGUF file instead",
       evidence);
}

StoredGraph read_graph(const std::filesystem::path& path, const std::shared_ptr<const File>& weights) {
  StoredGraph graph;
  with_net(path, *weights, [&](const FlatTable& net) { graph = GraphReader(weights).read(net); });
  return graph;
}

}  // namespace tovrin::mnn
