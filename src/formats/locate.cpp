#include "formats/locate.h"

#include <algorithm>
#include <array>
#include <set>
#include <string>
#include <system_error>

#include "base/error.h"
#include "base/file.h"
#include "base/string_utils.h"
#include "formats/gguf/shard_name.h"
#include "formats/huggingface/folder_checkpoint.h"
#include "formats/mnn/folder.h"

namespace tovrin {
namespace {

namespace fs = std::filesystem;

fs::path first_shard(const fs::path& file) {
  const std::optional<ShardName> shard = ShardName::parse(file);
  return shard ? shard->sibling(1) : file;
}

ModelLocation locate_gguf(const fs::path& file) {
  const fs::path first = first_shard(file);
  if (first != file && !path_exists(first)) fail_missing_shard(first);
  return {ModelLocation::Kind::Gguf, first};
}

// One file of each model in the folder.
std::vector<fs::path> gguf_models(const std::vector<fs::path>& files) {
  std::vector<fs::path> models;
  std::set<fs::path> first_shards;
  for (const fs::path& file : files) {
    if (gguf_role(file.filename().string()) != GgufRole::kModel) continue;
    if (first_shards.insert(first_shard(file)).second) models.push_back(file);
  }
  return models;
}

// mllm's vocabularies have the same extension as its models.
std::vector<fs::path> mllm_models(std::vector<fs::path> files) {
  std::erase_if(files, [](const fs::path& file) {
    const std::string name = to_lower(file.filename().string());
    return !name.ends_with(".mllm") || name.starts_with("._") || name.ends_with("vocab.mllm");
  });
  return files;
}

const fs::path& only_model(const fs::path& folder, const std::vector<fs::path>& models, std::string_view kind) {
  if (models.size() == 1) return models.front();
  fail("{} holds {} {} models, such as {} and {}. Name the file that you want", folder.string(), models.size(), kind,
       models[0].filename().string(), models[1].filename().string());
}

bool holds_safetensors(const std::vector<fs::path>& files) {
  return std::ranges::any_of(files, [](const fs::path& file) { return file.extension() == ".safetensors"; });
}

ModelLocation locate_in_folder(const fs::path& folder) {
  const std::vector<fs::path> files = list_folder(folder);
  const std::vector<fs::path> models = gguf_models(files);
  const bool has_safetensors = holds_safetensors(files);
  if (models.empty() && !has_safetensors) {
    if (mnn::is_config(folder / "config.json")) return {ModelLocation::Kind::Mnn, folder / "config.json"};
    const std::vector<fs::path> others = mllm_models(files);
    if (!others.empty()) return {ModelLocation::Kind::Mllm, only_model(folder, others, "mllm")};
  }
  const bool has_settings = path_exists(folder / "config.json") || path_exists(folder / "tokenizer.json");

  // Repositories of GGUF files often carry a config.json too.
  if (has_settings && (has_safetensors || models.empty())) return {ModelLocation::Kind::HuggingFaceFolder, folder};
  if (models.empty()) {
    fail("{} holds no model: expected a .gguf file, or config.json with .safetensors files or llm.mnn, or a .mllm file",
         folder.string());
  }
  return locate_gguf(only_model(folder, models, "GGUF"));
}

// A file may stand for its folder only if it is read with it. Otherwise another model would run than the one named.
bool belongs_to_model(const fs::path& name, const fs::path& folder) {
  constexpr std::array kSettingsFiles{"config.json",           "generation_config.json",  "tokenizer.json",
                                      "tokenizer_config.json", "special_tokens_map.json", "chat_template.json"};
  if (name == "model.safetensors.index.json") return !path_exists(folder / "model.safetensors");
  if (to_lower(name.extension().string()) == ".json") return std::ranges::count(kSettingsFiles, name.string()) > 0;
  if (!path_exists(folder / "config.json")) return true;  // There is no model, and opening the folder says why.
  return std::ranges::count(folder_weight_files(folder), folder / name) > 0;
}

ModelLocation locate_by_path(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) fail("cannot read {}: {}", path.string(), error.message());
  if (fs::is_directory(status)) return locate_in_folder(path);

  const std::string extension = to_lower(path.extension().string());
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  if (extension == ".mllm") return {ModelLocation::Kind::Mllm, path};
  if (path.filename() == "llm.mnn" || path.filename() == "llm.mnn.weight" || path.filename() == "llm_config.json") {
    return {ModelLocation::Kind::Mnn, folder / "config.json"};
  }
  if (extension == ".mnn") fail("{} is one part of an MNN model. Name the model's config.json", path.string());
  if (extension != ".json" && extension != ".safetensors") return locate_gguf(path);
  if (extension == ".json" && !holds_safetensors(list_folder(folder, error)) &&
      mnn::is_config(folder / path.filename())) {
    return {ModelLocation::Kind::Mnn, folder / path.filename()};
  }
  if (!belongs_to_model(path.filename(), folder)) {
    fail(
        "{} would not be read: a folder's model is config.json and tokenizer.json, with model.safetensors or else the "
        "shards in its index. Name the folder, or give this file one of those names in a copy of it",
        path.string());
  }
  return {ModelLocation::Kind::HuggingFaceFolder, folder};
}

}  // namespace

ModelLocation locate_model(const fs::path& path, const SideFiles& side_files) {
  ModelLocation location = locate_by_path(path);
  if (location.kind != ModelLocation::Kind::Mllm && !(side_files.config.empty() && side_files.tokenizer.empty())) {
    fail("--config and --tokenizer are for .mllm files, and {} has its own", path.string());
  }
  return location;
}

GgufRole gguf_role(std::string_view path) {
  const std::string lower = to_lower(path);
  const std::string_view name = std::string_view(lower).substr(lower.rfind('/') + 1);
  if (!name.ends_with(".gguf") || name.starts_with("._")) return GgufRole::kOther;
  if (lower.find("mmproj") != lower.npos) return GgufRole::kImageEncoder;
  return name.starts_with("mtp-") ? GgufRole::kOther : GgufRole::kModel;
}

// In the hub's cache a folder is models--ORG--NAME/snapshots/COMMIT.
std::string folder_name(const fs::path& folder) {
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

bool path_exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

void fail_missing_shard(const fs::path& path) {
  fail("{} is missing. The model is split into several files: download all of them into one folder", path.string());
}

void refuse_placeholder(const fs::path& path, std::string_view first_bytes) {
  if (first_bytes.empty()) fail("{} is empty. Download it again", path.string());
  if (first_bytes.starts_with("\xef\xbb\xbf")) first_bytes.remove_prefix(3);
  first_bytes.remove_prefix(std::min(first_bytes.find_first_not_of(" \t\r\n"), first_bytes.size()));
  const std::string start = to_lower(first_bytes.substr(0, 32));
  if (start.starts_with("version https://git-lfs")) {
    fail("{} is a Git LFS pointer, not the file itself. Run `git lfs pull`, or download the file", path.string());
  }
  if (start.starts_with("<!doctype") || start.starts_with("<html") || start.starts_with("<?xml")) {
    fail("{} is a web page, saved in place of the file. Download it again from the file's direct link", path.string());
  }
}

void refuse_placeholder(const File& file) {
  std::string first_bytes(std::min<uint64_t>(file.size(), 256), '\0');
  file.read(0, std::as_writable_bytes(std::span(first_bytes)));
  refuse_placeholder(file.path(), first_bytes);
}

}  // namespace tovrin
