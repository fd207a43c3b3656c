#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/token.h"
#include "formats/model_settings.h"
#include "formats/tensor.h"
#include "sampling/settings.h"

namespace tovrin {

class Tokenizer;

// The part of a checkpoint that deals with text.
struct TextAssets {
  std::shared_ptr<const Tokenizer> tokenizer;
  std::map<std::string, std::string> chat_templates;  // by name, such as "default" and "tool_use"; may be empty
  std::map<std::string, std::string> special_tokens;  // what templates see: "bos_token", "eos_token" and so on
  std::vector<Token> stop_tokens;                     // the union of every end token that the checkpoint names
  SamplerSettings sampler;                            // the model's own generation settings
};

using TensorMap = std::map<std::string, Tensor, std::less<>>;

// A model as stored, with its format's quirks absorbed: tensors have GGUF's names, q and k are in half-split order,
// norm gains multiply as they stand, and no two projections share a tensor. A layer's experts lie one below the other
// in one tensor for each projection. Every extent has been checked against its file.
struct Checkpoint {
  std::filesystem::path path;
  std::string container;  // "GGUF" or "safetensors"
  std::string name;       // for display
  ModelSettings settings;
  TensorMap tensors;
  std::vector<FileStamp> files;  // of those that hold the tensors
};

// `path` is a GGUF file, any shard of a split one, or a Hugging Face folder. Reads no weights and no vocabulary.
Checkpoint open_checkpoint(const std::filesystem::path& path);

// Takes the same paths, and needs no weights nor a known architecture.
TextAssets open_text_assets(const std::filesystem::path& path);

// Makes the float matrices yield `format`. Vectors, routers, a delta net's convolution and gates, and rows that are no
// whole number of blocks stay as they are. Returns how many matrices were converted.
size_t quantize_matrices(Checkpoint& checkpoint, WeightFormat format);

}  // namespace tovrin
