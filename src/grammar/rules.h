// A grammar in the making, in XGrammar's EBNF.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace tovrin::grammar {

inline constexpr size_t kMaxGrammarBytes = 256 << 10;
inline constexpr size_t kMaxWordyRules = 512;
inline constexpr uint64_t kUnbounded = UINT64_MAX;

// Every grammar starts with JSON's own rules: json_value, json_object, json_string, json_chars, json_integer and
// json_number, and the white space that may come before a key or "}" (to_key) and before an item or "]" (to_item).
class Rules {
 public:
  Rules();

  // The name of a rule with this body. Equal rules are made once. Throws Error if the grammar grows too large.
  std::string add(std::string_view body, std::string_view attributes = "");

  // For a rule that most words can start. XGrammar tries every token on it, which takes some 30 ms.
  std::string add_wordy(std::string_view body);
  size_t wordy_count() const { return wordy_count_; }

  // For a rule that refers to itself.
  std::string reserve();
  void define(std::string_view name, std::string_view body, std::string_view attributes = "");

  // Where to keep the name of such a rule, so that it is made once. Empty at first.
  std::string& shared_name(const std::string& purpose) { return names_[purpose]; }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::unordered_map<std::string, std::string> names_;  // by attributes and body
  size_t count_ = 0;
  size_t wordy_count_ = 0;
};

// These make expressions.
std::string literal(std::string_view text);
std::string any_of(const std::vector<std::string>& expressions);
std::string repeated(std::string_view expression, uint64_t least, uint64_t most);

// These must be the whole body of a rule.
std::string text_without(std::span<const std::string_view> marks);
inline std::string text_without(std::string_view mark) { return text_without(std::span(&mark, 1)); }

}  // namespace tovrin::grammar
