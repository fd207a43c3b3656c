// A grammar in the making, in XGrammar's EBNF.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace tovrin::grammar {

inline constexpr size_t kMaxGrammarBytes = 256 << 10;
inline constexpr double kMaxPasses = 512;
inline constexpr size_t kMaxSteps = 5'000'000;
inline constexpr const char* kNothing = "\"\"";
inline constexpr uint64_t kUnbounded = UINT64_MAX;

// Every grammar starts with JSON's own rules: json_value, json_object, json_string, json_chars, json_integer and
// json_number, and the white space that may come before a key or "}" (to_key) and before an item or "]" (to_item).
class Rules {
 public:
  Rules();

  // The name of a rule with this body. Equal rules are made once. Throws Error if the grammar grows too large.
  std::string add(std::string_view body, std::string_view attributes = "");

  // These count work, and throw Error past its limit. A pass is XGrammar's try of every token at a place where most
  // words can start, and takes up to 30 ms. A step is ours, over one item of a schema.
  void count_passes(double passes);
  void count_steps(size_t steps) const;
  double passes() const { return passes_; }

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
  double passes_ = 0;
  std::shared_ptr<size_t> steps_ = std::make_shared<size_t>();  // with those of copies that were given up
};

// These make expressions.
std::string literal(std::string_view text);
std::string any_of(const std::vector<std::string>& expressions);
std::string repeated(std::string_view expression, uint64_t least, uint64_t most);

// An attribute. XGrammar counts a rule's characters as it goes, where a repetition would take a pass for each. Past the
// count, the rule ends as soon as it can.
std::string at_most(uint64_t characters);

// These must be the whole body of a rule.
std::string text_without(std::span<const std::string_view> marks);
inline std::string text_without(std::string_view mark) { return text_without(std::span(&mark, 1)); }

}  // namespace tovrin::grammar
