// The small text files of /proc and /sys. One that is missing or forbidden reads as empty.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace tovrin {

// The rest of the first line that starts with `key`.
std::string find_line(const std::filesystem::path& file, std::string_view key = "");

// After any blanks.
std::optional<uint64_t> leading_number(std::string_view text, int base = 10);

std::optional<uint64_t> read_number(const std::filesystem::path& file, std::string_view key = "");

}  // namespace tovrin
