// What the readers of a checkpoint's text side share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/checkpoint.h"
#include "sampling/settings.h"
#include "text/tokenizer/spec.h"

namespace tovrin {

// For what a model's generation settings leave unsaid.
inline constexpr SamplerSettings kDefaultSampler{.temperature = 0.8F, .top_k = 40, .top_p = 0.95F, .min_p = 0.05F};

// What a checkpoint states, from which its TextAssets are made.
struct TextSource {
  std::filesystem::path tokenizer_path;  // for messages
  TokenizerSpec tokenizer;
  std::map<std::string, std::string> chat_templates;
  std::map<std::string, std::string> special_tokens;
  std::vector<int64_t> end_tokens;  // in any order, and perhaps repeated or outside the vocabulary
  SamplerSettings sampler = kDefaultSampler;
  ChatDefaults chat;
  std::vector<std::string> notes;
};

// Takes the paths that open_text_assets() does.
TextSource read_text_source(const std::filesystem::path& path, const SideFiles& side_files = {});

// A format's names for the sampler's settings.
struct SamplerKeys {
  std::string_view temperature, top_k, top_p, min_p, repeat_penalty;
};

// The defaults, but for the keys that `find` has a number for. Ranges are not checked, since the user may
// yet override a bad value.
SamplerSettings read_sampler(const SamplerKeys& keys,
                             const std::function<std::optional<double>(std::string_view)>& find);

// `parts` is left, right, left, right. A merge whose result is no token can never apply, and converters leave such
// merges behind when they respell added tokens.
std::vector<Merge> merges_that_make_tokens(const StringList& parts, const Vocabulary& vocabulary);

// Refuses a kind of tokenizer, or a part of one, by its name.
[[noreturn]] void fail_unsupported_tokenizer(std::string_view key, std::string_view name);

}  // namespace tovrin
