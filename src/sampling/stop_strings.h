#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tovrin {

// Ends a stream of text at the first stop string to be completed, however the text is cut into pieces. Text that might
// be the start of one is held back until that is settled.
class StopStrings {
 public:
  static constexpr size_t kMaxCount = 256;
  static constexpr size_t kMaxBytes = 1024;

  // Throws Error for an empty stop string, or past the limits.
  static void validate(const std::vector<std::string>& stops);

  explicit StopStrings(std::vector<std::string> stops);

  // Returns the text that is now known to come before any stop string.
  std::string push(std::string_view text);

  // Ends the stream, and returns what was held back.
  std::string flush();

  bool stopped() const { return !match_.empty(); }
  const std::string& match() const { return match_; }

 private:
  std::vector<std::string> stops_;  // longest first
  std::string held_;
  std::string match_;
};

}  // namespace tovrin
