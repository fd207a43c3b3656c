#include "formats/mnn/checkpoint.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "base/string_utils.h"
#include "formats/locate.h"
#include "formats/mnn/packed_matrix.h"
#include "formats/mnn/settings.h"
#include "formats/model_limits.h"
#include "formats/rope_order.h"
#include "formats/tensor_views.h"

namespace tovrin::mnn {
namespace {

constexpr const char* kEmbedding = "token_embd.weight";

std::shared_ptr<const File> open_weights(const std::filesystem::path& path, Checkpoint& checkpoint) {
  auto file = std::make_shared<const File>(path);
  refuse_placeholder(*file);
  checkpoint.files.push_back(file->stamp());
  return file;
}

void name_norms(const StoredGraph& graph, Checkpoint& checkpoint) {
  const bool is_gemma = checkpoint.settings.architecture == "gemma3";
  std::vector<std::string_view> in_a_layer{"attn_norm", "ffn_norm"};
  if (checkpoint.settings.architecture == "qwen3") in_a_layer = {"attn_norm", "attn_q_norm", "attn_k_norm", "ffn_norm"};
  if (is_gemma) {
    in_a_layer = {"attn_norm", "attn_q_norm", "attn_k_norm", "post_attention_norm", "ffn_norm", "post_ffw_norm"};
  }
  for (size_t i = 0; i < graph.norms.size(); ++i) {
    Tensor gain = graph.norms[i].gain;
    gain.name = i + 1 == graph.norms.size()
                    ? "output_norm.weight"
                    : fmt::format("blk.{}.{}.weight", i / in_a_layer.size(), in_a_layer[i % in_a_layer.size()]);
    // The exporter adds Gemma's 1 to every gain but these.
    if (is_gemma && graph.norms[i].is_in_rope) gain = transformed(gain, [](float weight) { return 1 + weight; });
    checkpoint.tensors.emplace(gain.name, gain);
  }
}

// What tie_embeddings says, as a list or as an object.
struct EmbeddingPlace {
  uint64_t codes_at = 0;  // 0 if the embedding has a file of its own
  uint64_t scales_at = 0;
  uint64_t scale_bytes = 0;
  uint64_t bits = 0;
  uint64_t requested_block = 0;
  bool has_half_scales = false;
};

EmbeddingPlace read_embedding_place(const JsonField& tie) {
  constexpr std::array kKeys{"weight_offset", "alpha_offset", "alpha_size", "quant_bit", "quant_block"};
  const std::vector<JsonField> list = tie.is_array() ? tie.elements() : std::vector<JsonField>();
  if (tie.is_array() && list.size() < kKeys.size()) fail("{} should have {} numbers", tie.name(), kKeys.size());
  const auto number = [&](size_t index) {
    const JsonField field = tie.is_array() ? list[index] : tie[kKeys[index]];
    if (field.integer() < 0) fail("{} must not be negative", field.name());
    return static_cast<uint64_t>(field.integer());
  };
  const bool in_halves =
      tie.is_array() ? list.size() > 5 && list[5].integer() != 0 : tie["alpha_dtype"].text("") == "fp16";
  const EmbeddingPlace place{number(0), number(1), number(2), number(3), number(4), in_halves};
  if (place.scales_at <= place.codes_at || place.bits == 0 || (place.bits > 8 && place.bits != 16)) {
    fail("{} should give weights of 1 to 8 or 16 bits, and then their scales", tie.name());
  }
  return place;
}

Tensor stored_embedding(const EmbeddingPlace& place, size_t width, std::shared_ptr<const File> file,
                        bool is_from_gguf) {
  const uint64_t rows = (place.scales_at - place.codes_at) * 8 / (width * place.bits);
  if (place.bits == 16)
    return stored_tensor(kEmbedding, WeightFormat::F16, rows, width, std::move(file), place.codes_at);

  // The exporter halves the block until it divides a row, and states the one that it began with.
  size_t block = place.requested_block == 0 ? width : place.requested_block;
  while (width % block != 0) block /= 2;
  PackedMatrix matrix{.name = kEmbedding,
                      .file = std::move(file),
                      .rows = rows,
                      .columns = width,
                      .codes_at = place.codes_at,
                      .bits = place.bits,
                      .scales_at = place.scales_at,
                      .scale_bytes = place.scale_bytes,
                      .has_half_scales = place.has_half_scales,
                      .is_from_gguf = is_from_gguf};
  matrix.has_offsets = place.scale_bytes > rows * (width / block) * matrix.bytes_a_block();
  return unpacked(std::move(matrix));
}

void add_embedding(const Folder& folder, const StoredGraph& graph, std::shared_ptr<const File> file,
                   Checkpoint& checkpoint) {
  const JsonField tie = folder["tie_embeddings"];
  const bool is_tied = tie.is_array() ? !tie.elements().empty() : tie.present();
  const EmbeddingPlace place = is_tied ? read_embedding_place(tie) : EmbeddingPlace{};
  if (place.codes_at != 0 && place.codes_at == graph.head_at) {
    auto head = checkpoint.tensors.extract("output.weight");
    head.key() = head.mapped().name = kEmbedding;
    checkpoint.tensors.insert(std::move(head));
    return;
  }

  if (place.codes_at == 0) file = open_weights(folder.file("embedding_file", "embeddings_bf16.bin"), checkpoint);
  const size_t width = checkpoint.settings.width;
  const size_t tokens = checkpoint.tensors.at("output.weight").rows;
  with_subject(file->path().string(), [&] {
    const Tensor embedding = is_tied ? stored_embedding(place, width, file, graph.is_from_gguf)
                                     : stored_tensor(kEmbedding, WeightFormat::BF16, tokens, width, file, 0);
    if (embedding.rows != tokens || (!is_tied && embedding.bytes() != file->size())) {
      fail("the embedding does not have the head's {} rows of {}. They come from different exports", tokens, width);
    }
    checkpoint.tensors.emplace(kEmbedding, embedding);
  });
}

// `precision` and `memory` are left unread: they only let MNN round more.
Preferences read_preferences(const Folder& folder) {
  const auto count = [&](std::string_view key, size_t most) -> size_t {
    return folder[key].number(0) > 0 ? folder[key].size(most, 1) : 0;
  };
  Preferences preferences{.device = to_lower(folder["backend_type"].text("")),
                          .threads = count("thread_num", 1 << 16),
                          .context = count("max_all_tokens", kMaxContext)};
  if (preferences.device != "cpu" && !preferences.device.empty()) preferences.threads = 0;  // It is a GPU's mode then.
  return preferences;
}

}  // namespace

Checkpoint open_checkpoint(const std::filesystem::path& config) {
  const Folder folder(config);
  check_family(folder);
  Checkpoint checkpoint{.path = folder.path(), .container = "MNN", .name = folder_name(folder.path())};
  checkpoint.preferences = read_preferences(folder);
  const std::filesystem::path graph_file = folder.file("llm_model", "llm.mnn");
  const std::shared_ptr<const File> weights = open_weights(folder.file("llm_weight", "llm.mnn.weight"), checkpoint);
  const StoredGraph graph = read_graph(graph_file, weights);
  checkpoint.settings = recover_settings(folder, graph);
  checkpoint.tensors = graph.tensors;
  name_norms(graph, checkpoint);
  add_embedding(folder, graph, weights, checkpoint);
  // gguf2mnn.py leaves q and k in GGUF's order, which MNN's own RoPE does not expect.
  if (graph.is_from_gguf && checkpoint.settings.architecture == "llama") {
    with_subject(graph_file.string(), [&] { order_rope_pairs(checkpoint.settings, checkpoint.tensors); });
  }
  return checkpoint;
}

}  // namespace tovrin::mnn
