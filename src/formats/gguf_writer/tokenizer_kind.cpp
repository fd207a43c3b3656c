#include "formats/gguf_writer/tokenizer_kind.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "formats/gguf/gguf_pre_tokenizers.h"
#include "text/tokenizer/pre_tokenizer.h"
#include "text/tokenizer/spelling.h"

namespace tovrin {
namespace {

// What the file will lack.
using Losses = std::set<std::string_view>;

// One name for each pre-tokenizer that the reader tells apart.
constexpr auto kPreTokenizerNames = std::to_array<std::string_view>(
    {"llama-bpe", "smaug-bpe", "qwen2", "stablelm2", "qwen35", "seed-coder", "tekken", "gpt-4o", "gpt-2", "mpt",
     "smollm", "deepseek-llm", "deepseek-coder", "deepseek-v3", "falcon", "default"});

// Publishers spell one pattern in several ways, so pre-tokenizers are compared by what they make of this. It has every
// class of character, and every kind of boundary, that the known patterns treat apart.
constexpr std::string_view kSplitSample =
    "It's they'LL I'd we'Ve  camelCase HTMLParser x1 12 345 6789012 $3.50 a_b `c` ~d ^e |f <g> +=h .i/j\n//\n"
    "end.\n\n  indent\t\ttab \r\n \n\n   three ...!? (k) \"l\" -m nai\u0308ve e\u0301\u0323 \u0301n \u01C5o \u02B0p"
    " \u00E9t\u00E9 \u041F\u0440\u0438 \u4F60\u597D\uFF0Cq\u3002\u3053\u30AB \uC548\uB155r "
    "\u0928\u092E\u0938\u094D\u0924"
    " \u05E9\u05DC\u05D5s \u0663\u0664\u0665\u0666 \u00BD\u2460 \U0001F999\u2764\uFE0Ft \u201Cu\u201D\u00A0\u3000v  ";

std::vector<std::string> sample_words(std::span<const PreTokenizerStep> steps) {
  const Words words = PreTokenizer(steps).split(std::string(kSplitSample), true);
  std::vector<std::string> list;
  list.reserve(words.ranges.size());
  for (const ByteRange range : words.ranges) list.emplace_back(words[range]);
  return list;
}

std::vector<PreTokenizerStep> steps_of(const GgufPreTokenizer& known) {
  std::vector<PreTokenizerStep> steps;
  steps.reserve(known.patterns.size() + 1);
  for (const std::string_view pattern : known.patterns) steps.emplace_back(Split{std::string(pattern)});
  steps.emplace_back(Respell::ByteLevel);
  return steps;
}

bool respells_as(const TokenizerSpec& spec, Respell alphabet) {
  return std::ranges::any_of(spec.pre_tokenizer, [&](const PreTokenizerStep& step) {
    return std::holds_alternative<Respell>(step) && std::get<Respell>(step) == alphabet;
  });
}

GgufTokenizerKind byte_level_kind(const TokenizerSpec& spec, Losses& losses) {
  bool nfc = false;
  for (const NormalizerStep& step : spec.normalizer) {
    const auto* form = std::get_if<UnicodeForm>(&step);
    const bool is_nfc = form != nullptr && form->composed && !form->compatibility;
    nfc = nfc || is_nfc;
    if (!is_nfc) losses.insert("its normalizer");
  }
  const std::vector<std::string> words = sample_words(spec.pre_tokenizer);
  std::optional<std::tuple<bool, bool, std::string_view>> best;  // the differences, the graver first, and the name
  for (const std::string_view name : kPreTokenizerNames) {
    const GgufPreTokenizer known = find_gguf_pre_tokenizer(name);
    if (sample_words(steps_of(known)) != words) continue;
    const std::tuple match(known.ignore_merges != spec.bpe.ignore_merges, known.nfc != nfc, name);
    if (!best || match < *best) best = match;
  }
  if (!best) {
    fail(
        "GGUF can only name a pre-tokenizer, and none of those that Tovrin knows splits text as this one does. Run the "
        "model as it is, with --quantize to shrink it");
  }
  const auto [merges_differ, forms_differ, name] = *best;
  if (merges_differ) losses.insert("its setting of ignore_merges");
  if (forms_differ) losses.insert("its normalizer");
  return {.pre_tokenizer = name};
}

GgufTokenizerKind sentencepiece_kind(const TokenizerSpec& spec, Losses& losses) {
  GgufTokenizerKind kind;
  bool respells = respells_as(spec, Respell::Metaspace);
  for (const NormalizerStep& step : spec.normalizer) {
    const auto* prepend = std::get_if<Prepend>(&step);
    const auto* replace = std::get_if<Replace>(&step);
    if (prepend != nullptr && (prepend->prefix == kMetaspace || prepend->prefix == " ")) {
      kind.space_prefix = true;
    } else if (replace != nullptr && replace->from == " " && replace->to == kMetaspace) {
      respells = true;
    } else {
      losses.insert("its normalizer");
    }
  }
  if (!respells)
    fail("GGUF cannot state a tokenizer that is neither byte-level nor SentencePiece. Run the model as it is");

  for (const PreTokenizerStep& step : spec.pre_tokenizer) {
    if (std::holds_alternative<WordPrefix>(step)) {
      kind.space_prefix = true;
      losses.insert("when it leaves out the leading space");
    }
    // Gemma splits at spaces, of which none is left by then.
    const auto* split = std::get_if<Split>(&step);
    if (split != nullptr && split->pattern != " " && split->pattern != "\\ ") losses.insert("how it splits words");
  }
  if (!spec.bpe.byte_fallback) losses.insert("that it has no byte tokens, without which llama.cpp fails on some texts");
  if (spec.bpe.ignore_merges) losses.insert("its setting of ignore_merges");
  return kind;
}

}  // namespace

std::optional<TokenizerSpec> respelled_as_byte_level(const TokenizerSpec& spec, const Notify& warn) {
  const auto is_split = [](const PreTokenizerStep& step) { return std::holds_alternative<Split>(step); };
  const auto is_form = [](const NormalizerStep& step) { return std::holds_alternative<UnicodeForm>(step); };
  if (!spec.bpe.byte_fallback || spec.pre_tokenizer.empty() || !std::ranges::all_of(spec.pre_tokenizer, is_split) ||
      !std::ranges::all_of(spec.normalizer, is_form)) {
    return std::nullopt;
  }
  warn(
      "characters of three bytes or more may be spelled byte by byte, since the tokenizer has no tokens for their "
      "parts");
  std::vector<std::string> texts;
  for (Token id = 0; spec.vocabulary.contains(id); ++id) {  // Only the first of equal spellings is ever used.
    texts.emplace_back(spec.vocabulary.find(spec.vocabulary[id]) == id ? spec.vocabulary[id] : "");
  }
  for (int byte = 0; byte < 256; ++byte) {
    const std::optional<Token> token = spec.vocabulary.find(byte_token_spelling(static_cast<uint8_t>(byte)));
    if (token) texts[static_cast<size_t>(*token)] = static_cast<char>(byte);
  }
  for (std::string& text : texts) append_spelling(text, std::exchange(text, {}), Respell::ByteLevel);
  for (const AddedToken& token : spec.added_tokens) texts[static_cast<size_t>(token.id)] = spec.vocabulary[token.id];

  TokenizerSpec respelled = spec;
  StringList spellings;
  respelled.bpe = {.ignore_merges = spec.bpe.ignore_merges};
  for (const std::string& text : texts) {
    respelled.bpe.scores.push_back(-static_cast<float>(spellings.size()));
    spellings.push_back(text);
  }
  respelled.vocabulary = Vocabulary(std::move(spellings));
  respelled.pre_tokenizer.emplace_back(Respell::ByteLevel);
  return respelled;
}

GgufTokenizerKind gguf_tokenizer_kind(const TokenizerSpec& spec, const Notify& warn) {
  Losses losses;
  const GgufTokenizerKind kind =
      respells_as(spec, Respell::ByteLevel) ? byte_level_kind(spec, losses) : sentencepiece_kind(spec, losses);
  for (const AddedToken& token : spec.added_tokens) {
    if (token.lstrip || token.rstrip || token.single_word) losses.insert("what may surround its added tokens");
  }
  if (!losses.empty()) {
    warn(fmt::format("some texts will get other token ids, since GGUF cannot state this of the tokenizer: {}",
                     fmt::join(losses, "; ")));
  }
  return kind;
}

}  // namespace tovrin
