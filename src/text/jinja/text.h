// UTF-8 text in which every byte remembers who wrote it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "text/jinja/budget.h"

namespace tovrin::jinja {

inline constexpr size_t kNotFound = std::string_view::npos;

enum class Origin : char { kTemplate, kContent };

struct TextView {
  std::string_view bytes;
  const char* origins = nullptr;  // one Origin for each byte

  size_t size() const { return bytes.size(); }
  Origin origin(size_t at) const { return static_cast<Origin>(origins[at]); }
  TextView substr(size_t begin, size_t count = std::string_view::npos) const {
    return {bytes.substr(begin, count), origins + begin};
  }
};

class Text {
 public:
  explicit Text(Budget& budget, size_t capacity = 0);

  Budget& budget() const { return memory_.budget(); }
  TextView view() const { return {bytes_, origins_.data()}; }
  size_t size() const { return bytes_.size(); }
  // Appending no more than this keeps earlier views valid.
  size_t spare_bytes() const { return capacity_ - size(); }

  void append(TextView text);
  void append(std::string_view bytes, Origin origin = Origin::kTemplate);
  void append_spaces(size_t count);

 private:
  void make_room(size_t bytes);

  Reservation memory_;
  size_t capacity_ = 0;
  std::string bytes_;
  std::string origins_;
};

// Like std::string_view's find and rfind, but a slow search is paid for.
size_t find(std::string_view text, std::string_view needle, size_t from, Budget& budget);
size_t find_last(std::string_view text, std::string_view needle, Budget& budget);

// The start of `text`, short enough for a message.
std::string excerpt(std::string_view text, size_t limit_bytes = 60);

}  // namespace tovrin::jinja
