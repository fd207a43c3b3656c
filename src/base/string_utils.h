#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tovrin {

// "608.2 MiB"
std::string format_bytes(uint64_t bytes);

// Changes ASCII letters only.
std::string to_lower(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);

// With `to` in place of each `from`, which is not empty.
std::string replaced(std::string_view text, std::string_view from, std::string_view to);

// For a file's name: lower-case letters and digits, with a hyphen for any other byte.
std::string file_label(std::string_view text);

// RFC 4648, in either alphabet. Line breaks and padding may be there or not. Empty if it has another character.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace tovrin
