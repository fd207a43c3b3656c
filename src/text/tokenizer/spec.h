// What a format's reader tells the tokenizer. The stages, and their meanings, are those of Hugging Face `tokenizers`:
// cut out added tokens, normalize, split into words, and merge each word's characters into tokens.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/token.h"
#include "text/tokenizer/vocabulary.h"

namespace tovrin {

// A token that is found by its spelling, before any merging.
struct AddedToken {
  Token id = 0;
  bool special = false;      // the file calls it a control token
  bool normalized = false;   // looked for after normalizing, instead of before
  bool lstrip = false;       // takes the white space before it
  bool rstrip = false;       // takes the white space after it
  bool single_word = false;  // not found next to a letter or digit
};

struct UnicodeForm {
  bool composed = true;        // NFC or NFKC, instead of NFD or NFKD
  bool compatibility = false;  // NFKC or NFKD
};

struct Prepend {
  std::string prefix;
};

struct Replace {
  std::string from;
  std::string to;
};

using NormalizerStep = std::variant<UnicodeForm, Prepend, Replace>;

// Cuts every word at the matches of a pattern.
struct Split {
  // What becomes of a match.
  enum class Behavior : uint8_t { Isolated, Removed, MergedWithPrevious, MergedWithNext, Contiguous };

  std::string pattern;  // in Oniguruma's syntax
  Behavior behavior = Behavior::Isolated;
  bool invert = false;  // the text between matches counts as the matches
};

// Puts `text` in front of words that do not start with it.
struct WordPrefix {
  std::string text;
  bool first_only = false;  // only the word that starts the whole text
};

// Respells words in the vocabulary's alphabet.
enum class Respell : uint8_t {
  Metaspace,  // "▁" for a space
  ByteLevel,  // GPT-2's printable character for every byte
};

using PreTokenizerStep = std::variant<Split, WordPrefix, Respell>;

// The token `joined` may be made from its first `left_bytes` bytes and the rest.
struct Merge {
  Token joined = 0;
  uint32_t left_bytes = 0;
};

struct BpeSpec {
  std::vector<Merge> merges;  // best first
  // SentencePiece has a score for each token instead: any two neighbours that spell a token merge, highest score first.
  std::vector<float> scores;
  bool ignore_merges = false;    // a word that spells a token is that token
  bool byte_fallback = false;    // a character without a token becomes tokens such as <0xE2>
  std::optional<Token> unknown;  // for a character that has no other spelling. Without it, the character is dropped
  bool fuse_unknown = false;     // one `unknown` for a run of such characters
};

struct TokenizerSpec {
  Vocabulary vocabulary;  // the added tokens too. An unused id has an empty spelling
  std::vector<AddedToken> added_tokens;
  std::vector<NormalizerStep> normalizer;
  std::vector<PreTokenizerStep> pre_tokenizer;
  BpeSpec bpe;
  std::optional<Token> bos;  // set only if the model wants every text to start with it
};

// Patterns that `tokenizers` has built in.
inline constexpr std::string_view kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
inline constexpr std::string_view kDigitPattern = R"(\p{N})";
inline constexpr std::string_view kPunctuationPattern = R"([\p{P}!-/:-@\[-`{-~])";

}  // namespace tovrin
