#include "formats/huggingface/tokenizer_json.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "base/error.h"
#include "formats/reader_support.h"
#include "formats/text_source.h"
#include "text/tokenizer/regex.h"
#include "text/tokenizer/spelling.h"

namespace tovrin {
namespace {

constexpr size_t kMaxSteps = 32;

[[noreturn]] void refuse(const JsonField& field) { fail_unsupported_tokenizer(field.name(), field.text()); }

// Calls `read(step, type)` for a component, or for each one inside a Sequence, whose list is called `list_key`.
template <typename Read>
void for_each_step(const JsonField& component, std::string_view list_key, const Read& read) {
  if (!component.present()) return;
  const std::string_view type = component["type"].text();
  if (type != "Sequence") return read(component, type);
  for (const JsonField& step : component[list_key].elements()) for_each_step(step, list_key, read);
}

NormalizerStep read_normalizer(const JsonField& step, std::string_view type) {
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    return UnicodeForm{.composed = type.ends_with('C'), .compatibility = type.starts_with("NFK")};
  }
  if (type == "Prepend") return Prepend{step["prepend"].text()};
  if (type != "Replace") refuse(step["type"]);
  if (step["pattern"]["Regex"].present()) refuse(step["pattern"]["Regex"]);
  const JsonField from = step["pattern"]["String"];
  if (from.text().empty()) refuse(from);
  return Replace{from.text(), step["content"].text()};
}

Split::Behavior read_behavior(const JsonField& field) {
  constexpr auto kNames =  // in the enumeration's order
      std::to_array<std::string_view>({"Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"});
  if (!field.present()) return Split::Behavior::Isolated;
  const auto index = static_cast<size_t>(std::ranges::find(kNames, field.text()) - kNames.begin());
  if (index == kNames.size()) refuse(field);
  return static_cast<Split::Behavior>(index);
}

void read_metaspace(const JsonField& step, std::vector<PreTokenizerStep>& steps) {
  const std::string metaspace(kMetaspace);
  if (step["replacement"].text() != metaspace) refuse(step["replacement"]);
  const JsonField scheme_field = step["prepend_scheme"];
  const std::string scheme = scheme_field.present() ? scheme_field.text() : "always";
  if (scheme != "always" && scheme != "first" && scheme != "never") refuse(scheme_field);

  steps.emplace_back(Respell::Metaspace);
  if (scheme != "never" && step["add_prefix_space"].flag(true))
    steps.emplace_back(WordPrefix{metaspace, scheme == "first"});
  if (step["split"].flag(true)) steps.emplace_back(Split{metaspace, Split::Behavior::MergedWithNext});
}

void read_byte_level(const JsonField& step, std::vector<PreTokenizerStep>& steps) {
  if (step["add_prefix_space"].flag(true)) steps.emplace_back(WordPrefix{" "});
  if (step["use_regex"].flag(true)) steps.emplace_back(Split{std::string(kGpt2Pattern)});
  steps.emplace_back(Respell::ByteLevel);
}

void read_pre_tokenizer(const JsonField& step, std::string_view type, std::vector<PreTokenizerStep>& steps) {
  if (type == "ByteLevel" || type == "Metaspace") {
    const auto respells = [](const PreTokenizerStep& earlier) { return std::holds_alternative<Respell>(earlier); };
    if (std::ranges::any_of(steps, respells))
      fail("{} is a second ByteLevel or Metaspace, and only one is supported", step.name());
    (type == "ByteLevel" ? read_byte_level : read_metaspace)(step, steps);
  } else if (type == "Split") {
    const JsonField literal = step["pattern"]["String"];
    steps.emplace_back(Split{literal.present() ? Regex::escape(literal.text()) : step["pattern"]["Regex"].text(),
                             read_behavior(step["behavior"]), step["invert"].flag(false)});
  } else if (type == "Digits") {
    const bool individual = step["individual_digits"].flag(false);
    steps.emplace_back(
        Split{std::string(kDigitPattern), individual ? Split::Behavior::Isolated : Split::Behavior::Contiguous});
  } else if (type == "Punctuation") {
    steps.emplace_back(Split{std::string(kPunctuationPattern), read_behavior(step["behavior"])});
  } else {
    refuse(step["type"]);
  }
}

// Takes the token that goes before the text. Those that would go after it are left out: a prompt is to be continued.
void read_post_processor(const JsonField& step, std::string_view type, TokenizerSpec& spec) {
  if (type == "ByteLevel") return;  // changes offsets only
  if (type != "TemplateProcessing") refuse(step["type"]);
  for (const JsonField& part : step["single"].elements()) {
    if (!part["SpecialToken"].present()) return;
    if (spec.bos) fail("{} puts several tokens before a text, and only one is supported", step.name());
    const JsonField ids = step["special_tokens"][part["SpecialToken"]["id"].text()]["ids"];
    const std::vector<JsonField> elements = ids.elements();
    if (elements.size() != 1 || !spec.vocabulary.contains(elements[0].integer())) {
      fail("{} should be one id below {}", ids.name(), spec.vocabulary.size());
    }
    spec.bos = static_cast<Token>(elements[0].integer());
  }
}

// Decoding undoes the pre-tokenizer's respelling, which is all that these decoders do.
void check_decoder(const JsonField& step, std::string_view type) {
  constexpr auto kKnown =
      std::to_array<std::string_view>({"ByteLevel", "Metaspace", "Replace", "ByteFallback", "Fuse", "Strip"});
  if (std::ranges::count(kKnown, type) == 0) refuse(step["type"]);
}

Vocabulary read_vocabulary(const JsonDocument& document) {
  if (document.ids.empty()) fail("model.vocab is missing or empty");
  const uint64_t last_id = std::ranges::max(document.ids);
  if (last_id >= Vocabulary::kMaxTokens)
    fail("model.vocab has the id {}, and the limit is {} tokens", last_id, Vocabulary::kMaxTokens);

  std::vector<std::string_view> by_id(last_id + 1);
  for (size_t entry = 0; entry < document.ids.size(); ++entry) {
    std::string_view& spelling = by_id[document.ids[entry]];
    if (!spelling.empty()) {
      fail("model.vocab gives the id {} to both {} and {}", document.ids[entry], quote(spelling),
           quote(document.spellings[entry]));
    }
    spelling = document.spellings[entry];
  }
  StringList spellings;
  for (const std::string_view spelling : by_id) spellings.push_back(spelling);
  return Vocabulary(std::move(spellings));
}

std::vector<Merge> read_merges(const StringList& parts, const Vocabulary& vocabulary) {
  std::vector<Merge> merges;
  merges.reserve(parts.size() / 2);
  for (const std::optional<Token> joined : vocabulary.find_joined_pairs(parts)) {
    const std::string_view left = parts[2 * merges.size()];
    const std::string_view right = parts[2 * merges.size() + 1];
    if (!joined || left.empty() || right.empty()) {
      fail("model.merges[{}] joins {} and {}, which make no token of model.vocab", merges.size(), quote(left),
           quote(right));
    }
    merges.push_back({*joined, static_cast<uint32_t>(left.size())});
  }
  return merges;
}

void read_model(const JsonDocument& document, TokenizerSpec& spec) {
  const JsonField model = document.root()["model"];
  if (model["type"].present() && model["type"].text() != "BPE") refuse(model["type"]);
  if (!model["merges"].is_array()) fail("model.merges is missing, and only BPE tokenizers are supported");
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (model[key].present() && !model[key].text().empty()) refuse(model[key]);
  }
  // model.dropout is for training, and is left unread.
  spec.vocabulary = read_vocabulary(document);
  spec.bpe.merges = read_merges(document.merge_parts, spec.vocabulary);
  spec.bpe.ignore_merges = model["ignore_merges"].flag(false);
  spec.bpe.byte_fallback = model["byte_fallback"].flag(false);
  spec.bpe.fuse_unknown = model["fuse_unk"].flag(false);
  if (model["unk_token"].present()) spec.bpe.unknown = spec.vocabulary.find(model["unk_token"].text());
}

}  // namespace

void read_added_tokens(std::span<const JsonField> entries, TokenizerSpec& spec) {
  std::unordered_set<Token> added;
  for (const AddedToken& token : spec.added_tokens) added.insert(token.id);
  for (const JsonField& entry : entries) {
    const std::string_view content = entry["content"].text();
    if (content.empty()) continue;
    const std::optional<Token> known = spec.vocabulary.find(content);
    const Token id = known ? *known : spec.vocabulary.add(content);
    if (!added.insert(id).second) continue;
    const bool special = entry["special"].flag(false);
    spec.added_tokens.push_back({.id = id,
                                 .special = special,
                                 .normalized = entry["normalized"].flag(!special),
                                 .lstrip = entry["lstrip"].flag(false),
                                 .rstrip = entry["rstrip"].flag(false),
                                 .single_word = entry["single_word"].flag(false)});
  }
}

TokenizerSpec read_tokenizer_json(const std::filesystem::path& path) {
  const JsonDocument document = read_json_document(path);
  return with_subject(path.string(), [&] {
    const JsonField root = document.root();
    TokenizerSpec spec;
    read_model(document, spec);
    read_added_tokens(root["added_tokens"].elements(), spec);
    for_each_step(root["normalizer"], "normalizers", [&](const JsonField& step, std::string_view type) {
      spec.normalizer.push_back(read_normalizer(step, type));
    });
    for_each_step(root["pre_tokenizer"], "pretokenizers", [&](const JsonField& step, std::string_view type) {
      read_pre_tokenizer(step, type, spec.pre_tokenizer);
    });
    for_each_step(root["post_processor"], "processors",
                  [&](const JsonField& step, std::string_view type) { read_post_processor(step, type, spec); });
    for_each_step(root["decoder"], "decoders", check_decoder);
    if (spec.normalizer.size() + spec.pre_tokenizer.size() > kMaxSteps) {
      fail("the normalizer and pre-tokenizer have more than {} steps", kMaxSteps);
    }
    return spec;
  });
}

}  // namespace tovrin
