// Models by name: paths, and repositories on the Hugging Face hub, kept in the cache that huggingface_hub uses.
// Wherever a function takes "org/repo", a short name from the catalogue will do.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/progress.h"
#include "formats/checkpoint.h"

namespace tovrin {

struct HubSettings {
  std::filesystem::path cache;
  std::string endpoint = "https://huggingface.co";
  std::string token;
  std::filesystem::path token_file;  // Read only if `token` is empty and a request is about to be made.
  bool offline = false;
  std::chrono::seconds stall_timeout{30};  // A connection that stays silent for this long is tried again.
  std::filesystem::path certificate_file;  // Both empty: the system's certificates.
  std::filesystem::path certificate_folder;
  // If set, gets a repository's config.json before safetensors weights are fetched, and may throw to refuse them.
  std::function<void(const std::filesystem::path& config)> check_config;

  // Reads the variables that docs/downloads.md lists. Touches no file and never throws.
  static HubSettings from_environment();
};

// The environment's settings, refusing to download the weights of a model that cannot run.
HubSettings download_settings();

// kText is the tokenizer, the template and the settings. A GGUF file holds them beside its weights, so it comes whole.
// kImageEncoder is a repository's mmproj file or visual.mnn alone.
enum class ModelParts { kAll, kText, kImageEncoder };

struct CachedModel {
  std::string name;  // "org/repo" or "org/repo:QUANT", as the functions below take it.
  std::filesystem::path path;
  uint64_t size_bytes = 0;
  bool complete = true;     // False if weights are missing.
  bool downloaded = false;  // Whether this call fetched any of it.
  std::string short_name;   // In a listing, if the catalogue has one for it.
};

// The file or folder that `name` means. An existing path is returned as it is. "org/repo[:QUANT]" comes from the cache
// without using the network, or else is downloaded. `progress` gets a file's name and bytes, and is also called while
// nothing arrives, so that it can cancel; `total` is 0 while the hub is being asked what the repository holds.
std::filesystem::path resolve_model(std::string_view name, const HubSettings& settings, ModelParts parts,
                                    const Progress& progress);

// Gives `model`, which was opened as `name`, the image encoder that `mmproj` names. If that is empty, it is one beside
// the model, or in any snapshot of its repository that the cache has.
void resolve_image_encoder(Checkpoint& model, std::string_view name, std::string_view mmproj,
                           const HubSettings& settings, const Progress& progress);

// Brings "org/repo[:QUANT]" up to date with the hub, downloading only what has changed.
CachedModel pull_model(std::string_view name, const HubSettings& settings, const Progress& progress);

// The GGUF, safetensors and MNN models in the cache, whichever tool downloaded them, sorted by name.
std::vector<CachedModel> list_models(const HubSettings& settings);

// Removes a whole repository, one QUANT of it, or its unfinished downloads (":partial"). Returns the bytes freed.
uint64_t remove_model(std::string_view name, const HubSettings& settings);

}  // namespace tovrin
