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

// One file of each model in the folder. Image encoders, prediction blocks and macOS's "._" companions are not models.
std::vector<fs::path> gguf_models(const std::vector<fs::path>& files) {
  std::vector<fs::path> models;
  std::set<fs::path> first_shards;
  for (const fs::path& file : files) {
    const std::string name = to_lower(file.filename().string());
    if (!name.ends_with(".gguf") || name.starts_with("._") || name.find("mmproj") != std::string::npos) continue;
    if (name.starts_with("mtp-")) continue;
    if (first_shards.insert(first_shard(file)).second) models.push_back(file);
  }
  return models;
}

ModelLocation locate_in_folder(const fs::path& folder) {
  const std::vector<fs::path> files = list_folder(folder);
  const std::vector<fs::path> models = gguf_models(files);
  const bool has_safetensors =
      std::ranges::any_of(files, [](const fs::path& file) { return file.extension() == ".safetensors"; });
  const bool has_settings = path_exists(folder / "config.json") || path_exists(folder / "tokenizer.json");

  // Repositories of GGUF files often carry a config.json too.
  if (has_settings && (has_safetensors || models.empty())) return {ModelLocation::Kind::HuggingFaceFolder, folder};
  if (models.empty()) {
    fail("{} holds no model: expected a .gguf file, or config.json with .safetensors files", folder.string());
  }
  if (models.size() > 1) {
    fail("{} holds {} GGUF models, such as {} and {}. Name the file that you want", folder.string(), models.size(),
         models[0].filename().string(), models[1].filename().string());
  }
  return locate_gguf(models.front());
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

}  // namespace

ModelLocation locate_model(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) fail("cannot read {}: {}", path.string(), error.message());
  if (fs::is_directory(status)) return locate_in_folder(path);

  const std::string extension = to_lower(path.extension().string());
  if (extension != ".json" && extension != ".safetensors") return locate_gguf(path);
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  if (!belongs_to_model(path.filename(), folder)) {
    fail(
        "{} would not be read: a folder's model is config.json and tokenizer.json, with model.safetensors or else the "
        "shards in its index. Name the folder, or give this file one of those names in a copy of it",
        path.string());
  }
  return {ModelLocation::Kind::HuggingFaceFolder, folder};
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
