#include "formats/huggingface/folder_checkpoint.h"

#include <set>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "formats/huggingface/config.h"
#include "formats/huggingface/folder_tensors.h"
#include "formats/huggingface/safetensors.h"
#include "formats/locate.h"
#include "formats/model_limits.h"
#include "formats/reader_support.h"

namespace tovrin {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kEmbedding = "token_embd.weight";
constexpr std::string_view kHead = "output.weight";

std::set<std::string> shard_names(const JsonField& weight_map) {
  std::set<std::string> names;
  for (const auto& [tensor, shard] : weight_map.members()) {
    const std::string& name = shard.text();
    if (!is_plain_name(name) || name.find_first_of("/\\") != std::string::npos) {
      fail("it lists the shard {}, but shards must be files in the same folder", quote(name));
    }
    names.insert(name);
  }
  if (names.empty()) fail("it has no weight_map that lists the tensors. Download it again");
  if (names.size() > kMaxShards) fail("it lists more than {} shards", kMaxShards);
  return names;
}

std::vector<fs::path> listed_shards(const fs::path& index_path) {
  const JsonDocument index = read_json_document(index_path);
  const auto names = with_subject(index_path.string(), [&] { return shard_names(index.root()["weight_map"]); });
  std::vector<fs::path> shards;
  for (const std::string& name : names) {
    shards.push_back(index_path.parent_path() / name);
    if (!path_exists(shards.back())) fail_missing_shard(shards.back());
  }
  return shards;
}

// Judges by a sample of rows, since opening must not read whole matrices. Training changes every row of a head.
bool looks_the_same(const Tensor& a, const Tensor& b) {
  constexpr size_t kSamples = 16;
  if (a.rows != b.rows || a.columns != b.columns) return false;
  for (size_t sample = 0; sample < kSamples; ++sample) {
    const size_t row = (a.rows - 1) * sample / (kSamples - 1);
    if (read_floats(row_range(a, row, 1)) != read_floats(row_range(b, row, 1))) return false;
  }
  return true;
}

// A tied matrix may be saved under either name or both. As in transformers, two that differ are not tied after all.
void tie_head(TensorMap& tensors) {
  const auto head = tensors.find(kHead);
  if (head == tensors.end()) return;
  const auto [embedding, was_missing] = tensors.emplace(kEmbedding, head->second);
  embedding->second.name = kEmbedding;
  if (was_missing || looks_the_same(embedding->second, head->second)) tensors.erase(head);
}

// In the hub's cache a folder is models--ORG--NAME/snapshots/COMMIT.
std::string display_name(const fs::path& folder) {
  std::error_code ignored;
  const fs::path full = fs::canonical(folder, ignored);
  std::string repository = full.parent_path().parent_path().filename().string();
  if (full.parent_path().filename() != "snapshots" || !repository.starts_with("models--")) {
    return full.filename().string();
  }
  repository.erase(0, std::string_view("models--").size());
  if (const size_t dashes = repository.find("--"); dashes != std::string::npos) repository.replace(dashes, 2, "/");
  return repository;
}

}  // namespace

// In transformers' order of preference.
std::vector<fs::path> folder_weight_files(const fs::path& folder) {
  const fs::path whole = folder / "model.safetensors";
  const fs::path index = folder / "model.safetensors.index.json";
  if (path_exists(whole)) return {whole};
  if (path_exists(index)) return listed_shards(index);
  for (const fs::path& file : list_folder(folder)) {
    const std::string name = file.filename().string();
    if (name.starts_with("model-") && name.ends_with(".safetensors")) fail_missing_shard(index);
    if (name.starts_with("pytorch_model") && name.ends_with(".bin")) {
      fail("{} is a PyTorch pickle, which Tovrin does not read. Download the model as safetensors or GGUF",
           file.string());
    }
  }
  fail("{} has no weights: expected model.safetensors or model.safetensors.index.json. Download the whole model",
       folder.string());
}

void check_folder_config(const fs::path& file) {
  const JsonDocument document = read_json_document(file);
  read_folder_config(document.root());
}

Checkpoint open_folder_checkpoint(const fs::path& folder) {
  const fs::path config_path = folder / "config.json";
  if (!path_exists(config_path)) {
    if (path_exists(folder / "adapter_config.json")) {
      fail("{} holds a LoRA adapter, not a model. Merge it into its base model first", folder.string());
    }
    fail("{} is missing. Download the model's whole folder", config_path.string());
  }
  const JsonDocument document = read_json_document(config_path);
  FolderConfig config = with_subject(config_path.string(), [&] { return read_folder_config(document.root()); });

  Checkpoint checkpoint{folder, "safetensors", display_name(folder), std::move(config.settings)};
  for (const fs::path& path : folder_weight_files(folder)) {
    const SafetensorsFile file(path);
    checkpoint.files.push_back(file.stamp());
    with_subject(path.string(), [&] { add_folder_tensors(file, checkpoint.settings, checkpoint.tensors); });
  }
  with_subject(folder.string(), [&] { arrange_folder_tensors(checkpoint.settings, checkpoint.tensors); });
  if (config.tied_head) {
    tie_head(checkpoint.tensors);
  } else if (!checkpoint.tensors.contains(kHead)) {
    fail(
        "{}: lm_head.weight is missing, and config.json does not tie it to the embedding. Choose a model that "
        "generates text",
        folder.string());
  }
  return checkpoint;
}

}  // namespace tovrin
