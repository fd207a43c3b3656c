#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/prompt_text.h"

namespace tovrin {

// A pattern in the syntax of Oniguruma, which tokenizer.json uses, run by PCRE2. Safe to share between threads.
class Regex {
 public:
  // Throws if the pattern is malformed, or uses something that PCRE2 would read differently.
  explicit Regex(std::string_view pattern);

  // The matches from left to right. Bytes that are not UTF-8 match nothing, and end the text for what is before them.
  std::vector<ByteRange> find_all(std::string_view text) const;

  // A pattern that matches exactly `text`.
  static std::string escape(std::string_view text);

 private:
  class Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace tovrin
