#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "formats/huggingface/json_document.h"

namespace tovrin::mnn {

// The settings of an MNN model: config.json's options, and llm_config.json's facts, which win where they clash.
class Folder {
 public:
  // `config` need not exist if the model's files have their usual names.
  explicit Folder(const std::filesystem::path& config);

  const std::filesystem::path& path() const { return path_; }

  // Its name starts with its file's.
  JsonField operator[](std::string_view key) const;

  // The file that `key` names, or else `usual_name`. Throws if it is not there.
  std::filesystem::path file(std::string_view key, std::string_view usual_name) const;

 private:
  std::filesystem::path path_;
  std::vector<std::pair<std::filesystem::path, JsonDocument>> documents_;
};

// Whether `config`, which may be any JSON file or none, stands for an MNN model.
bool is_config(const std::filesystem::path& config);

}  // namespace tovrin::mnn
