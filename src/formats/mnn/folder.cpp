#include "formats/mnn/folder.h"

#include "base/error.h"
#include "formats/locate.h"

namespace tovrin::mnn {

namespace fs = std::filesystem;

Folder::Folder(const fs::path& config) : path_(config.parent_path()) {
  if (path_exists(config)) documents_.emplace_back(config, read_json_document(config));
  if (const JsonField base = (*this)["base_dir"]; base.present()) path_ /= base.text();
  const fs::path facts = file("llm_config", "llm_config.json");
  documents_.emplace(documents_.begin(), facts, read_json_document(facts));
}

JsonField Folder::operator[](std::string_view key) const {
  for (const auto& [path, document] : documents_) {
    const JsonField field = document.root()[key];
    if (field.present()) return field.renamed(fmt::format("{}: {}", path.string(), key));
  }
  return {nullptr, fmt::format("{}: {}", path_.string(), key)};
}

fs::path Folder::file(std::string_view key, std::string_view usual_name) const {
  const fs::path path = path_ / (*this)[key].text(usual_name);
  if (!path_exists(path)) fail("{} is missing. Download the model's whole folder", path.string());
  return path;
}

bool is_config(const fs::path& config) {
  const fs::path folder = config.parent_path();
  if (path_exists(folder / "llm_config.json") || path_exists(folder / "llm.mnn")) return true;
  if (config.filename() == "tokenizer.json") return false;  // which is slow to read
  try {
    const JsonDocument document = read_json_document(config);
    return document.root()["llm_model"].present() || document.root()["base_dir"].present();
  } catch (const Error&) {
    return false;  // The reader of Hugging Face folders says what is wrong with it.
  }
}

}  // namespace tovrin::mnn
