#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "formats/checkpoint.h"
#include "formats/gguf/gguf_text.h"
#include "formats/huggingface/folder_text.h"
#include "formats/locate.h"
#include "formats/mllm/reader.h"
#include "formats/mnn/text.h"
#include "formats/text_source.h"
#include "text/tokenizer/token_kind.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin {
namespace {

// These end a reply in every vocabulary that has them. Many files name only one of their end tokens.
constexpr auto kEndTokens = std::to_array<std::string_view>({
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<end_of_turn>",
    "<turn|>",
    "<|tool_response>",  // with which Gemma 4 waits for its calls' results
    "<|EOT|>",
    "<｜end▁of▁sentence｜>",
});

// These do so only as control tokens: "</s>" is plain HTML to Gemma and Qwen.
constexpr auto kEndTokensIfSpecial = std::to_array<std::string_view>({"</s>", "<eos>"});

std::set<Token> stop_tokens_of(const TextSource& source) {
  const Vocabulary& vocabulary = source.tokenizer.vocabulary;
  std::set<Token> tokens;
  for (const int64_t id : source.end_tokens) {
    if (vocabulary.contains(id)) tokens.insert(static_cast<Token>(id));
  }
  for (const std::string_view name : kEndTokens) {
    if (const std::optional<Token> token = vocabulary.find(name)) tokens.insert(*token);
  }
  for (const AddedToken& token : source.tokenizer.added_tokens) {
    if (token.special && std::ranges::count(kEndTokensIfSpecial, vocabulary[token.id]) > 0) tokens.insert(token.id);
  }
  // <|end|> ends Phi's turns. Beside <|start|> it only ends one of the messages that make up a turn.
  const std::optional<Token> end = vocabulary.find("<|end|>");
  if (end && !vocabulary.find("<|start|>")) tokens.insert(*end);
  return tokens;
}

// Converters sometimes leave an end token or BOS typed as plain text. An end token such as "\n" really is text.
void make_special(std::set<Token> tokens, TokenizerSpec& spec) {
  std::erase_if(tokens, [&](Token token) { return !is_bracketed(spec.vocabulary[token]); });
  for (AddedToken& token : spec.added_tokens) {
    if (tokens.erase(token.id) > 0) token.special = true;
  }
  for (const Token token : tokens) spec.added_tokens.push_back({.id = token, .special = true});
}

}  // namespace

TextSource read_text_source(const std::filesystem::path& path, const SideFiles& side_files) {
  using enum ModelLocation::Kind;
  const auto [kind, place] = locate_model(path, side_files);
  if (kind == Mnn) return mnn::read_text(place);
  if (kind == Mllm) return mllm::read_text(place, side_files);
  return kind == Gguf ? read_gguf_text(place) : read_folder_text(place);
}

TextAssets open_text_assets(const std::filesystem::path& path, const SideFiles& side_files) {
  TextSource source = read_text_source(path, side_files);
  const std::set<Token> stop_tokens = stop_tokens_of(source);
  make_special(stop_tokens, source.tokenizer);
  if (source.tokenizer.bos) make_special({*source.tokenizer.bos}, source.tokenizer);
  return {
      .tokenizer = with_subject(source.tokenizer_path.string(),
                                [&] { return std::make_shared<const Tokenizer>(std::move(source.tokenizer)); }),
      .chat_templates = std::move(source.chat_templates),
      .special_tokens = std::move(source.special_tokens),
      .stop_tokens = {stop_tokens.begin(), stop_tokens.end()},
      .sampler = source.sampler,
      .chat = std::move(source.chat),
      .notes = std::move(source.notes),
  };
}

}  // namespace tovrin
