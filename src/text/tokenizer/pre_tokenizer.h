#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "text/tokenizer/prompt_text.h"
#include "text/tokenizer/regex.h"
#include "text/tokenizer/spec.h"

namespace tovrin {

// The stretches of a text that merges stay within.
struct Words {
  std::string text;
  std::vector<ByteRange> ranges;  // none is empty

  std::string_view operator[](ByteRange range) const {
    return std::string_view(text).substr(range.begin, range.end - range.begin);
  }
};

class PreTokenizer {
 public:
  explicit PreTokenizer(std::span<const PreTokenizerStep> steps);

  // `text` is not empty, and lies between added tokens. `at_start` says that nothing comes before it.
  Words split(std::string text, bool at_start) const;

 private:
  struct CompiledSplit {
    Regex regex;
    Split::Behavior behavior;
    bool invert;
  };

  static void apply(const CompiledSplit& step, Words& words);

  std::vector<std::variant<CompiledSplit, WordPrefix, Respell>> steps_;
};

}  // namespace tovrin
