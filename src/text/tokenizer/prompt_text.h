#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace tovrin {

struct ByteRange {
  size_t begin = 0;
  size_t end = 0;

  bool operator==(const ByteRange&) const = default;
};

// A rendered prompt that remembers which of its bytes came from messages. Those never become a control token.
struct PromptText {
  std::string text;
  std::vector<ByteRange> content;  // ascending and disjoint
};

}  // namespace tovrin
