#include "formats/huggingface/folder_checkpoint.h"

#include <set>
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

  Checkpoint checkpoint{folder, "safetensors", folder_name(folder), std::move(config.settings)};
  std::vector<fs::path> block_files;
  for (const fs::path& path : folder_weight_files(folder)) {
    const SafetensorsFile file(path);
    if (checkpoint.settings.architecture.starts_with("qwen35") && has_prediction_block(file))
      block_files.push_back(path);
    checkpoint.files.push_back(file.stamp());
    with_subject(path.string(), [&] { add_folder_tensors(file, checkpoint.settings, checkpoint.tensors); });
  }
  with_subject(folder.string(), [&] {
    arrange_folder_tensors(checkpoint.settings, checkpoint.tensors);
    settle_head(config.tied_head, checkpoint.tensors);
  });
  if (block_files.empty()) return checkpoint;
  checkpoint.read_prediction_block = [block_files](const ModelSettings& settings) {
    TensorMap tensors;
    for (const fs::path& path : block_files) add_prediction_tensors(SafetensorsFile(path), settings, tensors);
    arrange_folder_tensors(settings, tensors);
    return tensors;
  };
  return checkpoint;
}

}  // namespace tovrin
