#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tovrin {

// Text, and for each of its bytes whether it came from a message.
struct MarkedView {
  std::string_view text;
  std::string_view marks;  // as long as `text`: 1 for a message's byte, otherwise 0

  MarkedView slice(size_t begin, size_t end) const {
    return {text.substr(begin, end - begin), marks.substr(begin, end - begin)};
  }
  bool has_content() const { return marks.find('\1') != std::string_view::npos; }
};

struct MarkedText {
  std::string text;
  std::string marks;

  MarkedView view() const { return {text, marks}; }

  void append(MarkedView other) {
    text += other.text;
    marks += other.marks;
  }
  void append(std::string_view bytes, bool is_content) {
    text += bytes;
    marks.append(bytes.size(), is_content ? '\1' : '\0');
  }
};

}  // namespace tovrin
