#pragma once

#include <cstdint>
#include <filesystem>

#include "formats/text_source.h"

namespace tovrin {

namespace gguf_token {
// The values of tokenizer.ggml.token_type.
enum Type : uint8_t { Normal = 1, Unknown, Control, UserDefined, Unused, Byte };
}  // namespace gguf_token

// Reads the tokenizer.* and general.sampling.* keys. `path` is a GGUF file, or the first shard of a split one.
TextSource read_gguf_text(const std::filesystem::path& path);

}  // namespace tovrin
