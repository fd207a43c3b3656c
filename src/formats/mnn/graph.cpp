// The numbers of ops and of slots are those of MNN's schema, in schema/default.
#include "formats/mnn/graph.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "base/arithmetic.h"
#include "formats/locate.h"
#include "formats/mnn/flat_table.h"
#include "formats/mnn/packed_matrix.h"
#include "formats/model_limits.h"
#include "formats/reader_support.h"

namespace tovrin::mnn {
namespace {

constexpr uint64_t kMaxGraphBytes = 256 << 20;
constexpr size_t kMaxOps = size_t{1} << 20;

enum OpType : uint16_t { kConstant = 11, kConvolution = 12, kRope = 306, kFusedLinear = 307, kLayerNorm = 603 };

FlatTable required(const std::optional<FlatTable>& table) {
  if (!table) fail("an op lacks its parameters. The file is damaged: download it again");
  return *table;
}

Tensor vector_of(std::string name, std::vector<float> values) {
  const size_t count = values.size();
  return {
      std::move(name), WeightFormat::F32, 1, count,
      [values = std::make_shared<const std::vector<float>>(std::move(values))](size_t, size_t rows, std::byte* out) {
        std::memcpy(out, values->data(), rows * values->size() * sizeof(float));
      }};
}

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
      graph_.is_from_gguf = !op.bytes(3).starts_with('/');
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

  // Floats lie in the graph, or at an offset in the weights.
  Tensor floats(const std::string& name, const FlatTable& table, size_t slot, size_t external_slot) const {
    const std::vector<uint64_t> external = table.vector<uint64_t>(external_slot, 2);
    if (external.size() < 2) return vector_of(name, table.vector<float>(slot, kMaxWidth));
    return stored_tensor(name, WeightFormat::F32, 1, external[1] / sizeof(float), weights_, external[0]);
  }

  void read_norm(const FlatTable& norm, bool is_in_rope = false) {
    if (norm.scalar<uint8_t>(6) == 0) fail_unknown_family("it has a layer norm that is no RMS norm");
    if (graph_.norms.size() > 6 * kMaxLayers) fail("it has more norms than {} layers have", kMaxLayers);
    graph_.norms.push_back({floats("a norm", norm, 2, 5), norm.scalar<float>(1), is_in_rope});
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

  // A record is the weights, their scales and the bias, one after another.
  void read_linear(const std::string& name, const FlatTable& convolution) {
    constexpr int32_t kQuantised = 1;
    constexpr int32_t kHalves = 3;
    const FlatTable common = required(convolution.table(0));
    const std::optional<FlatTable> quantisation = convolution.table(3);
    const std::vector<uint64_t> record = convolution.vector<uint64_t>(6, 4);
    const int32_t type = quantisation ? quantisation->scalar<int32_t>(2) : 0;
    if (record.size() < 4 || (type != kQuantised && type != kHalves)) {
      fail("{} is not stored as llmexport.py stores a matrix: in the weights' file, quantised or in fp16", name);
    }

    PackedMatrix matrix{.name = name + ".weight",
                        .file = weights_,
                        .rows = common.scalar<uint32_t>(10),
                        .columns = common.scalar<uint32_t>(11),
                        .codes_at = record[0],
                        .scales_at = checked_add(record[0], record[1]),
                        .scale_bytes = record[2],
                        .is_from_gguf = graph_.is_from_gguf};
    if (type == kQuantised) read_header(required(quantisation), matrix);
    if (name == "output") graph_.head_at = matrix.codes_at;
    add(type == kQuantised
            ? unpacked(matrix)
            : stored_tensor(matrix.name, WeightFormat::F16, matrix.rows, matrix.columns, weights_, matrix.codes_at));

    Tensor bias = record[3] == 0 ? vector_of(name + ".bias", convolution.vector<float>(2, kMaxWidth))
                                 : stored_tensor(name + ".bias", WeightFormat::F32, 1, record[3] / sizeof(float),
                                                 weights_, checked_add(matrix.scales_at, matrix.scale_bytes));
    count_floats(bias.columns);
    const auto is_not_zero = [](float value) { return value != 0; };
    if (bias.columns > 0 && std::ranges::any_of(read_floats(bias), is_not_zero)) add(std::move(bias));
  }

  // Before the codes come the rank, the shape, and the list of their values.
  void read_header(const FlatTable& quantisation, PackedMatrix& matrix) const {
    constexpr size_t kLongestHeader = 1 + 2 * 4 + 1 + 256;
    check_extent(matrix.name, *weights_, matrix.codes_at, matrix.scales_at - matrix.codes_at);
    std::string bytes(std::min(kLongestHeader, matrix.scales_at - matrix.codes_at), '\0');
    weights_->read(matrix.codes_at, std::as_writable_bytes(std::span(bytes)));
    ByteReader header(bytes);
    const auto size = [&] {
      return quantisation.scalar<uint8_t>(11) != 0 ? header.read<uint32_t>() : header.read<uint16_t>();
    };
    if (header.read<uint8_t>() != 2 || size() != matrix.rows || size() != matrix.columns) {
      fail("{} does not start with its shape in {}. One of the two is damaged, or they come from different exports",
           matrix.name, weights_->path().filename().string());
    }
    const size_t count = (header.read<uint8_t>() + 255U) % 256 + 1;
    matrix.bits = std::max<size_t>(static_cast<size_t>(std::bit_width(count - 1)), 1);
    bool counts_up = true;
    for (const char value : header.take(count)) {
      counts_up &= static_cast<int8_t>(value) == std::ssize(matrix.values) - (1 << (matrix.bits - 1));
      matrix.values.push_back(static_cast<int8_t>(value));
    }
    if (counts_up) matrix.values.clear();
    matrix.codes_at += bytes.size() - header.rest().size();

    // Since 3.0 the least value is stated as 1, and offsets are those of the value 0. The count of offsets is wrongly 0
    // where the block that was asked for is longer than a row.
    const auto least = quantisation.scalar<int32_t>(8);
    matrix.has_offsets = quantisation.scalar<int32_t>(9) != 0 || least != 0;
    matrix.has_half_scales = quantisation.scalar<uint8_t>(15) == 1;
    if (matrix.has_offsets && least <= 0) matrix.origin = least == 0 ? -128 : least;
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
  const std::string bytes = read_file(path, kMaxGraphBytes);
  refuse_placeholder(path, bytes);
  try {
    return GraphReader(weights).read(FlatTable::root(bytes));
  } catch (const TruncatedFile& error) {
    fail("{}: {}", weights->path().string(), error.what());
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

}  // namespace tovrin::mnn
