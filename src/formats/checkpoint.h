#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/token.h"
#include "formats/model_settings.h"
#include "formats/tensor.h"
#include "sampling/settings.h"

namespace tovrin {

class Tokenizer;

// What a model's files say about its replies. The user's own settings win.
struct ChatDefaults {
  bool uses_template = true;  // for a single prompt
  std::string system_message;
  std::optional<size_t> max_tokens;
  std::shared_ptr<const Json> template_kwargs;
  std::string stock_template;  // the family whose template stands in for a missing one
};

// The part of a checkpoint that deals with text.
struct TextAssets {
  std::shared_ptr<const Tokenizer> tokenizer;
  std::map<std::string, std::string> chat_templates;  // by name, such as "default" and "tool_use"; may be empty
  std::map<std::string, std::string> special_tokens;  // what templates see: "bos_token", "eos_token" and so on
  std::vector<Token> stop_tokens;                     // the union of every end token that the checkpoint names
  SamplerSettings sampler;                            // the model's own generation settings
  ChatDefaults chat;
  std::vector<std::string> notes;  // for the user, a line each
};

// What a model's files say about where it runs. Empty or 0 where they do not. The user's own settings win.
struct Preferences {
  std::string device;  // which may be one that Tovrin has never heard of
  size_t threads = 0;
  size_t context = 0;
};

// For a .mllm file. Empty paths are looked for beside it.
struct SideFiles {
  std::filesystem::path config, tokenizer;
};

// Gemma 4's. It is never loaded, so nothing is gained by quantising it on the way.
inline constexpr std::string_view kPerLayerTableName = "per_layer_token_embd.weight";

using TensorMap = std::map<std::string, Tensor, std::less<>>;

// A model as stored, with its format's quirks absorbed: tensors have GGUF's names, q and k are in half-split order,
// norm gains multiply as they stand, and no two projections share a tensor. A layer's experts lie one below the other
// in one tensor for each projection. Every extent has been checked against its file.
struct Checkpoint {
  std::filesystem::path path;
  std::string container;  // "GGUF", "safetensors", "MNN" or "mllm"
  std::string name;       // for display
  ModelSettings settings;
  TensorMap tensors;
  std::vector<FileStamp> files;  // of those that hold the tensors
  Preferences preferences;
  std::vector<std::string> notes;  // for the user, a line each

  // If there is a prediction block: its tensors as layer 0, given its settings. See prediction_block.h.
  std::function<TensorMap(const ModelSettings&)> read_prediction_block;

  // add_image_encoder() sets one of these.
  std::shared_ptr<const Checkpoint> image_encoder;
  std::string blindness = "its image encoder was left out";
};

// `path` is whatever locate_model() takes. Reads no vocabulary, and no more than samples of the weights.
Checkpoint open_checkpoint(const std::filesystem::path& path, const SideFiles& side_files = {});

// Takes the same paths, and needs no weights nor a known architecture.
TextAssets open_text_assets(const std::filesystem::path& path, const SideFiles& side_files = {});

// Makes the float matrices yield `format`. Vectors, routers, a delta net's convolution and gates, and rows that are no
// whole number of blocks stay as they are. Returns how many matrices were converted.
size_t quantize_matrices(Checkpoint& checkpoint, WeightFormat format);

}  // namespace tovrin
