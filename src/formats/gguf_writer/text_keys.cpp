#include "formats/gguf_writer/text_keys.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "formats/gguf/gguf_text.h"
#include "formats/gguf_writer/tokenizer_kind.h"
#include "text/tokenizer/spelling.h"

namespace tovrin {
namespace {

using enum gguf_token::Type;

struct TokenTable {
  std::vector<std::string> spellings;
  std::vector<int32_t> types;

  bool has(int64_t id) const { return id >= 0 && id < std::ssize(types); }
  bool is(Token token, gguf_token::Type type) const { return has(token) && types[static_cast<size_t>(token)] == type; }
  void set(std::optional<Token> token, gguf_token::Type type) {
    if (token && has(*token) && !is(*token, Unused)) types[static_cast<size_t>(*token)] = type;
  }
};

// llama.cpp looks for added tokens before it respells spaces, and prints them as they stand. So a run of "▁" that is to
// match spaces is stored as spaces, and any other is left to the merges.
void add_added_token(const AddedToken& token, const TokenizerSpec& spec, GgufTokenizerKind kind, TokenTable& table) {
  if (token.special) return table.set(token.id, Control);
  if (!table.is(token.id, Normal)) return;
  std::string text;
  append_text(text, spec.vocabulary[token.id], Respell::Metaspace);
  if (!kind.is_byte_level() && text.find_first_not_of(' ') == std::string::npos) {
    if (!token.normalized || kind.space_prefix || spec.vocabulary.find(text)) return;
    table.spellings[static_cast<size_t>(token.id)] = text;
  }
  table.set(token.id, UserDefined);
}

// llama.cpp aborts on two tokens with one spelling. Encoding never gives the second, so it counts as unused.
TokenTable token_table(const TokenizerSpec& spec, GgufTokenizerKind kind, size_t rows) {
  const Vocabulary& vocabulary = spec.vocabulary;
  TokenTable table;
  for (Token id = 0; std::cmp_less(id, rows); ++id) {
    const bool is_used = vocabulary.contains(id) && vocabulary.find(vocabulary[id]) == id;
    std::string spelling = is_used ? std::string(vocabulary[id]) : fmt::format("[PAD{}]", id);
    while (!is_used && vocabulary.find(spelling)) spelling += '_';
    table.spellings.push_back(std::move(spelling));
    table.types.push_back(is_used ? Normal : Unused);
  }
  for (const AddedToken& token : spec.added_tokens) add_added_token(token, spec, kind, table);
  if (kind.is_byte_level()) return table;
  table.set(spec.bpe.unknown, Unknown);
  for (int byte = 0; byte < 256; ++byte)
    table.set(vocabulary.find(byte_token_spelling(static_cast<uint8_t>(byte))), Byte);
  return table;
}

// Appends each way to make `token` of two others.
void add_splits(const Vocabulary& vocabulary, Token token, std::vector<Merge>& merges) {
  const std::string_view spelling = vocabulary[token];
  for (uint32_t left = 1; left < spelling.size(); ++left) {
    if (vocabulary.find(spelling.substr(0, left)) && vocabulary.find(spelling.substr(left)))
      merges.push_back({token, left});
  }
}

std::vector<Merge> merges_from_scores(const TokenizerSpec& spec, const TokenTable& table) {
  std::vector<Token> best_first(spec.vocabulary.size());
  std::iota(best_first.begin(), best_first.end(), 0);
  std::ranges::stable_sort(best_first, std::greater(),
                           [&](Token id) { return spec.bpe.scores[static_cast<size_t>(id)]; });
  std::vector<Merge> merges;
  for (const Token token : best_first) {
    if (table.is(token, Normal)) add_splits(spec.vocabulary, token, merges);
  }
  return merges;
}

// A part with a space could not be told from the other, and byte-level words have none.
std::vector<std::string> stored_merges(const TokenizerSpec& spec, const TokenTable& table) {
  std::vector<std::string> stored;
  for (const auto [joined, left] : spec.bpe.scores.empty() ? spec.bpe.merges : merges_from_scores(spec, table)) {
    const std::string_view spelling = spec.vocabulary[joined];
    if (!table.has(joined) || spelling.find(' ') != std::string_view::npos) continue;
    stored.push_back(fmt::format("{} {}", spelling.substr(0, left), spelling.substr(left)));
  }
  return stored;
}

// tokenizer.json lists every split of a SentencePiece token as a merge, in the order of the scores. Their ranks serve
// as scores again.
std::vector<float> stored_scores(const TokenizerSpec& spec, const TokenTable& table, const Notify& warn) {
  constexpr float kLast = -1e9F;
  std::vector<float> scores = spec.bpe.scores;
  scores.resize(table.types.size(), kLast);
  if (!spec.bpe.scores.empty()) return scores;

  size_t listed = 0;
  for (size_t rank = spec.bpe.merges.size(); rank-- > 0;) {
    const Token joined = spec.bpe.merges[rank].joined;
    if (table.has(joined)) scores[static_cast<size_t>(joined)] = -static_cast<float>(rank);
    if (table.is(joined, Normal)) ++listed;
  }
  std::vector<Merge> possible;
  for (Token id = 0; table.has(id); ++id) {
    if (table.is(id, Normal)) add_splits(spec.vocabulary, id, possible);
  }
  if (possible.size() > listed) {
    warn(fmt::format(
        "some texts will get other token ids, since GGUF's SentencePiece allows {} merges that this one lacks",
        possible.size() - listed));
  }
  return scores;
}

void add_special_tokens(const TextSource& text, const TokenTable& table, GgufTokenizerKind kind, GgufKeys& keys,
                        const Notify& warn) {
  const TokenizerSpec& spec = text.tokenizer;
  const auto named = [&](const char* name) {
    const auto found = text.special_tokens.find(name);
    return found == text.special_tokens.end() ? std::nullopt : spec.vocabulary.find(found->second);
  };
  std::vector<std::optional<Token>> ends;
  const auto add_end = [&](int64_t id) {
    if (table.has(id) && std::ranges::count(ends, std::optional(static_cast<Token>(id))) == 0) ends.emplace_back(id);
  };
  add_end(named("eos_token").value_or(-1));
  std::ranges::for_each(text.end_tokens, add_end);
  if (ends.size() > 3)
    warn(fmt::format("GGUF has room for 3 of the model's {} end tokens, so replies may run on", ends.size()));
  ends.resize(3);

  // SentencePiece has default ids for these three, which an id outside the vocabulary switches off.
  const auto add_id = [&](std::string_view name, std::optional<Token> token) {
    const bool has_default = !kind.is_byte_level() && (name == "bos" || name == "eos" || name == "unknown");
    const bool is_there = token && table.has(*token);
    if (!is_there && !has_default) return;
    keys.add(fmt::format("tokenizer.ggml.{}_token_id", name), is_there ? static_cast<uint32_t>(*token) : UINT32_MAX);
  };
  add_id("bos", spec.bos ? spec.bos : named("bos_token"));
  add_id("eos", ends[0]);
  add_id("eot", ends[1]);
  add_id("eom", ends[2]);
  add_id("unknown", spec.bpe.unknown ? spec.bpe.unknown : named("unk_token"));
  add_id("padding", named("pad_token"));
  add_id("seperator", named("sep_token"));  // GGUF's spelling
  add_id("mask", named("mask_token"));
  keys.add("tokenizer.ggml.add_bos_token", spec.bos && table.has(*spec.bos));
  keys.add("tokenizer.ggml.add_eos_token", false);
}

void add_chat_templates(const TextSource& text, GgufKeys& keys, const Notify& warn) {
  if (!text.chat.stock_template.empty()) {
    warn(fmt::format("the model's files hold no chat template, so {}'s is written", text.chat.stock_template));
  }
  if (!text.chat.system_message.empty() || text.chat.template_kwargs) {
    warn("GGUF cannot state the model's system message or its template's switches. Give them when you run the file");
  }
  std::vector<std::string> names;
  for (const auto& [name, source] : text.chat_templates) {
    if (name != "default") names.push_back(name);
    keys.add(name == "default" ? "tokenizer.chat_template" : "tokenizer.chat_template." + name, source);
  }
  if (!names.empty()) keys.add("tokenizer.chat_templates", names);
}

void add_sampler(const SamplerSettings& sampler, GgufKeys& keys) {
  const auto add = [&](std::string_view key, float SamplerSettings::* setting) {
    if (sampler.*setting != kDefaultSampler.*setting) keys.add(key, sampler.*setting);
  };
  add("general.sampling.temp", &SamplerSettings::temperature);
  add("general.sampling.top_p", &SamplerSettings::top_p);
  add("general.sampling.min_p", &SamplerSettings::min_p);
  add("general.sampling.penalty_repeat", &SamplerSettings::repeat_penalty);
  if (sampler.top_k != kDefaultSampler.top_k) keys.add("general.sampling.top_k", static_cast<int32_t>(sampler.top_k));
}

}  // namespace

void add_text_keys(const TextSource& text, size_t rows, GgufKeys& keys, const Notify& warn) {
  const std::optional<TokenizerSpec> respelled = respelled_as_byte_level(text.tokenizer, warn);
  const TokenizerSpec& spec = respelled ? *respelled : text.tokenizer;
  const GgufTokenizerKind kind = gguf_tokenizer_kind(spec, warn);
  if (spec.vocabulary.size() > rows) {
    warn(fmt::format("the last {} of the tokenizer's tokens have no weights, and are left out",
                     spec.vocabulary.size() - rows));
  }
  const TokenTable table = token_table(spec, kind, rows);
  keys.add("tokenizer.ggml.model", kind.is_byte_level() ? "gpt2" : "llama");
  keys.add("tokenizer.ggml.pre", kind.is_byte_level() ? kind.pre_tokenizer : "default");
  keys.add("tokenizer.ggml.tokens", table.spellings);
  keys.add("tokenizer.ggml.token_type", table.types);
  if (kind.is_byte_level()) {
    keys.add("tokenizer.ggml.merges", stored_merges(spec, table));
  } else {
    keys.add("tokenizer.ggml.scores", stored_scores(spec, table, warn));
    keys.add("tokenizer.ggml.add_space_prefix", kind.space_prefix);
  }
  add_special_tokens(text, table, kind, keys, warn);
  add_chat_templates(text, keys, warn);
  add_sampler(text.sampler, keys);
}

}  // namespace tovrin
