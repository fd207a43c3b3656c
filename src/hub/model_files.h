// Which of a repository's files make a model. The same rules serve the hub's listing and a snapshot in the cache.
#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tovrin {

// Paths within a repository, with forward slashes.
using FileNames = std::set<std::string, std::less<>>;

inline constexpr const char* kConfigFile = "config.json";
inline constexpr const char* kTokenizerFile = "tokenizer.json";
inline constexpr const char* kWeightsFile = "model.safetensors";  // As in transformers, it wins over an index.
inline constexpr const char* kWeightsIndexFile = "model.safetensors.index.json";

// Whether there is a config.json with safetensors weights or their index.
bool has_safetensors_model(const FileNames& files);

// The settings, templates and tokenizer among `files`. The tokenizer comes last.
std::vector<std::string> text_files(const FileNames& files);

struct GgufModel {
  std::string stem;                // Its path without the shard number and ".gguf".
  std::string quant;               // As its name gives it, in capitals. May be empty.
  std::string tag;                 // What selects it after the colon: `quant` if that is unique, or else `stem`.
  std::vector<std::string> files;  // The shards that are there, in order.
  size_t shard_count = 1;

  bool complete() const { return files.size() == shard_count; }
  // Whether `name` is its quant, stem or first file, in any letter case.
  bool answers_to(std::string_view name) const;
};

// Leaves out image projectors and importance matrices. Of a model that is there both whole and split, both are given.
std::vector<GgufModel> gguf_models(const FileNames& files);

// The model that `quant` names or, if that is empty, the best that the engine runs. Null if there is none. Throws if
// different models fit equally.
const GgufModel* choose_gguf(std::span<const GgufModel> models, std::string_view quant);

// The mmproj file, in 16 bits if there is a choice, or else MNN's weights and then its graph. Empty if there is none.
std::vector<std::string> image_encoder_files(const FileNames& files);

// "Q4_0, Q8_0", for messages.
std::string describe_tags(std::span<const GgufModel> models);

}  // namespace tovrin
