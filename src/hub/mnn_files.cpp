#include "hub/mnn_files.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "hub/documents.h"
#include "hub/names.h"

namespace tovrin {
namespace {

constexpr const char* kMnnFactsFile = "llm_config.json";

Json read_mnn_settings(const std::string& file, const LocalCopy& local_copy) {
  const std::filesystem::path path = local_copy(file);
  return with_subject(file, [&] {
    Json settings = parse_json(read_file(path, kMaxDocumentBytes));
    if (!settings.is_object()) fail("expected an object, but found {}", settings.type_name());
    return settings;
  });
}

std::string named_file(const Json& settings, const char* key, std::string name, const FileNames& files) {
  if (const auto value = settings.find(key); value != settings.end()) {
    if (!value->is_string()) fail("its setting {} should be a file's name, but is {}", key, value->type_name());
    name = value->get<std::string>();
  }
  if (name.starts_with("./")) name.erase(0, 2);
  if (!is_safe_relative_path(name)) {
    fail("its setting {} is \"{}\", which is not a path inside the repository", key, printable(name));
  }
  if (!files.contains(name)) fail("it lacks {}, which is the {} of this MNN model", printable(name), key);
  return name;
}

// tie_embeddings is a list that starts with the table's offset in the weights, or an object with that weight_offset.
// An offset of 0 describes a quantised table in a file of its own.
bool weights_hold_embedding(const Json& settings) {
  const auto tie = settings.find("tie_embeddings");
  if (tie == settings.end()) return false;
  const auto offset = tie->is_array() ? tie->begin() : tie->find("weight_offset");
  return offset != tie->end() && offset->is_number() && offset->get<double>() > 0;
}

}  // namespace

bool has_mnn_model(const FileNames& files) {
  const auto is_mnns = [](const std::string& file) { return file == kMnnFactsFile || file.ends_with(".mnn"); };
  return files.contains(kConfigFile) && std::ranges::any_of(files, is_mnns) && !has_safetensors_model(files) &&
         gguf_models(files).empty();
}

FileNames mnn_files(const FileNames& files, ModelParts parts, const LocalCopy& local_copy) {
  Json settings = read_mnn_settings(kConfigFile, local_copy);
  const std::string facts = named_file(settings, "llm_config", kMnnFactsFile, files);
  settings.update(read_mnn_settings(facts, local_copy));  // As in MNN, the second file wins.

  const bool only_binary = files.contains("tokenizer.mtok") && !files.contains("tokenizer.txt");
  FileNames chosen = {kConfigFile, facts};
  chosen.insert(named_file(settings, "llm_model", "llm.mnn", files));
  chosen.insert(named_file(settings, "tokenizer_file", only_binary ? "tokenizer.mtok" : "tokenizer.txt", files));
  if (parts == ModelParts::kText) return chosen;
  chosen.insert(named_file(settings, "llm_weight", "llm.mnn.weight", files));
  if (!weights_hold_embedding(settings)) {
    chosen.insert(named_file(settings, "embedding_file", "embeddings_bf16.bin", files));
  }
  return chosen;
}

}  // namespace tovrin
