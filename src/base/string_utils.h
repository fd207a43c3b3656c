#pragma once

#include <cstdint>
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

}  // namespace tovrin
