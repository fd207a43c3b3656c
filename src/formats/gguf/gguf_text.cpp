#include "formats/gguf/gguf_text.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "formats/gguf/gguf_file.h"
#include "formats/gguf/gguf_pre_tokenizers.h"
#include "formats/reader_support.h"
#include "text/tokenizer/spelling.h"

namespace tovrin {
namespace {

using enum gguf_token::Type;

// An array with one entry for each token.
template <typename T>
std::vector<T> read_per_token(const GgufFile& file, std::string_view key, size_t tokens, T fallback) {
  std::optional<std::vector<T>> values = file.find<std::vector<T>>(key);
  if (!values) return std::vector<T>(tokens, fallback);
  if (values->size() != tokens) {
    fail("{} has {} entries for {} tokens. The file is damaged: download it again", key, values->size(), tokens);
  }
  return *std::move(values);
}

// `metaspace_runs`: converters turn Gemma's added runs of "▁" into runs of spaces. Either spelling is to find them.
void read_vocabulary(const GgufFile& file, bool metaspace_runs, TokenizerSpec& spec) {
  auto spellings = file.get<std::vector<std::string>>("tokenizer.ggml.tokens");
  if (spellings.empty()) fail("tokenizer.ggml.tokens is empty. Convert or download the model again");
  const auto types = read_per_token<int64_t>(file, "tokenizer.ggml.token_type", spellings.size(), Normal);
  StringList list;
  for (size_t index = 0; index < spellings.size(); ++index) {
    std::string& spelling = spellings[index];
    const int64_t type = types[index];
    const auto id = static_cast<Token>(index);
    if (type == Unknown || type == Control || type == UserDefined) {
      spec.added_tokens.push_back({.id = id, .special = type != UserDefined});
    }
    if (metaspace_runs && type == UserDefined && spelling.find_first_not_of(' ') == std::string::npos) {
      append_spelling(spelling, std::exchange(spelling, {}), Respell::Metaspace);
      spec.added_tokens.push_back({.id = id, .normalized = true});
    }
    list.push_back(type == Unused ? std::string_view() : spelling);
  }
  spec.vocabulary = Vocabulary(std::move(list));
}

void read_merges(const GgufFile& file, TokenizerSpec& spec) {
  StringList parts;
  for (const std::string_view merge : file.get<std::vector<std::string>>("tokenizer.ggml.merges")) {
    const size_t space = merge.find(' ', 1);
    if (space == std::string_view::npos || space + 1 == merge.size()) {
      fail("tokenizer.ggml.merges holds {}, but a merge is two tokens with a space between them", quote(merge));
    }
    parts.push_back(merge.substr(0, space));
    parts.push_back(merge.substr(space + 1));
  }
  spec.bpe.merges = merges_that_make_tokens(parts, spec.vocabulary);
}

// What holds where the file has no key to say otherwise.
struct Defaults {
  bool adds_bos = false;
  int64_t unknown = -1;
  int64_t bos = -1;
  int64_t eos = -1;
};

Defaults read_sentencepiece(const GgufFile& file, bool has_merges, TokenizerSpec& spec) {
  const bool space_prefix = file.find<bool>("tokenizer.ggml.add_space_prefix").value_or(!has_merges);
  if (file.find<bool>("tokenizer.ggml.remove_extra_whitespaces").value_or(false)) {
    fail_unsupported_tokenizer("tokenizer.ggml.remove_extra_whitespaces", "true");
  }
  read_vocabulary(file, !space_prefix, spec);
  if (space_prefix) spec.normalizer.emplace_back(Prepend{std::string(kMetaspace)});
  spec.normalizer.emplace_back(Replace{" ", std::string(kMetaspace)});
  spec.bpe.byte_fallback = true;
  spec.bpe.fuse_unknown = true;
  if (has_merges) {
    read_merges(file, spec);
    return {.adds_bos = true};
  }
  spec.bpe.scores = read_per_token<float>(file, "tokenizer.ggml.scores", spec.vocabulary.size(), 0);
  return {.adds_bos = true, .unknown = 0, .bos = 1, .eos = 2};
}

Defaults read_byte_level(const GgufFile& file, TokenizerSpec& spec) {
  const std::optional<std::string> name = file.find<std::string>("tokenizer.ggml.pre");
  if (!name) {
    fail(
        "tokenizer.ggml.pre is missing, so the way to split text into words is unknown. Use a newer conversion of the "
        "model");
  }
  const GgufPreTokenizer pre_tokenizer = find_gguf_pre_tokenizer(*name);
  read_vocabulary(file, false, spec);
  read_merges(file, spec);
  use_pre_tokenizer(pre_tokenizer, spec);
  return {.adds_bos = pre_tokenizer.adds_bos};
}

void read_tokenizer(const GgufFile& file, TextSource& source) {
  const std::string model = file.find<std::string>("tokenizer.ggml.model").value_or("none");
  if (model == "none" || model == "no_vocab")
    fail("the file has no tokenizer. Convert the model again, with its vocabulary");
  if (model != "gpt2" && model != "llama" && model != "gemma4")
    fail_unsupported_tokenizer("tokenizer.ggml.model", model);
  TokenizerSpec& spec = source.tokenizer;
  const Defaults defaults =
      model == "gpt2" ? read_byte_level(file, spec) : read_sentencepiece(file, model == "gemma4", spec);

  // An id outside the vocabulary, usually -1, means that there is no such token.
  const auto token = [&](std::string_view name, int64_t fallback = -1) -> std::optional<Token> {
    const int64_t id = file.find<int64_t>(fmt::format("tokenizer.ggml.{}_token_id", name)).value_or(fallback);
    return spec.vocabulary.contains(id) ? std::optional(static_cast<Token>(id)) : std::nullopt;
  };
  const std::optional<Token> bos = token("bos", defaults.bos);
  const std::optional<Token> eos = token("eos", defaults.eos);
  const std::optional<Token> unknown = token("unknown", defaults.unknown);

  const std::optional<bool> adds_bos = file.find<bool>("tokenizer.ggml.add_bos_token");
  if (adds_bos == true && !bos) {
    fail(
        "tokenizer.ggml.add_bos_token is true, but tokenizer.ggml.bos_token_id names none of the {} tokens. Convert "
        "the model again",
        spec.vocabulary.size());
  }
  if (model == "gemma4" || adds_bos.value_or(defaults.adds_bos)) spec.bos = bos;  // Some of its files wrongly say no.
  if (spec.bpe.byte_fallback) spec.bpe.unknown = unknown;

  for (const std::optional<Token> end : {eos, token("eot"), token("eom")}) {
    if (end) source.end_tokens.push_back(*end);
  }
  const auto named = std::to_array<std::pair<const char*, std::optional<Token>>>({
      {"bos_token", bos},
      {"eos_token", eos},
      {"unk_token", unknown},
      {"pad_token", token("padding")},
      {"sep_token", token("seperator")},  // GGUF's spelling
      {"mask_token", token("mask")},
  });
  for (const auto& [name, id] : named) {
    if (id) source.special_tokens[name] = spec.vocabulary[*id];
  }
}

std::map<std::string, std::string> read_chat_templates(const GgufFile& file) {
  constexpr std::string_view kDefault = "tokenizer.chat_template";
  constexpr std::string_view kNamed = "tokenizer.chat_template.";
  std::map<std::string, std::string> templates;
  for (const std::string& key : file.keys()) {
    if (key == kDefault) templates["default"] = file.get<std::string>(key);
    if (key.starts_with(kNamed)) templates.emplace(key.substr(kNamed.size()), file.get<std::string>(key));
  }
  return templates;
}

}  // namespace

TextSource read_gguf_text(const std::filesystem::path& path) {
  const GgufFile file(path);
  return with_subject(path.string(), [&] {
    TextSource source{.tokenizer_path = path};
    read_tokenizer(file, source);
    source.chat_templates = read_chat_templates(file);
    source.sampler = read_sampler({"general.sampling.temp", "general.sampling.top_k", "general.sampling.top_p",
                                   "general.sampling.min_p", "general.sampling.penalty_repeat"},
                                  [&](std::string_view key) { return file.find<double>(key); });
    return source;
  });
}

}  // namespace tovrin
