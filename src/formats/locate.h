#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "formats/checkpoint.h"

namespace tovrin {

struct ModelLocation {
  enum class Kind : uint8_t { Gguf, HuggingFaceFolder, Mnn, Mllm };

  Kind kind;
  std::filesystem::path path;  // the file (a split one's first shard), the folder, or an MNN model's config.json
};

// Takes a GGUF file or any shard of one, a folder that holds one GGUF model, a Hugging Face folder, or a .json or
// .safetensors file that is read with such a folder. A Hugging Face folder has config.json or tokenizer.json.
// Also an MNN folder, its config.json under any name or its llm.mnn, and a .mllm file or a folder that holds one.
// Refuses side files for any model but the last.
ModelLocation locate_model(const std::filesystem::path& path, const SideFiles& side_files = {});

// What a file's name, or its path within a repository, says that it holds. Prediction blocks and macOS's "._"
// companions are kOther.
enum class GgufRole : uint8_t { kModel, kImageEncoder, kOther };
GgufRole gguf_role(std::string_view path);

// For display.
std::string folder_name(const std::filesystem::path& folder);

// Unlike std::filesystem's own functions, this does not throw.
bool path_exists(const std::filesystem::path& path);

[[noreturn]] void fail_missing_shard(const std::filesystem::path& path);

// Throws if a file that starts with `first_bytes` (256 are plenty) is what a failed download leaves behind: nothing,
// a Git LFS pointer or a web page. The message names `path`.
void refuse_placeholder(const std::filesystem::path& path, std::string_view first_bytes);
void refuse_placeholder(const File& file);

}  // namespace tovrin
