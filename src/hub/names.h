// The names that users type and servers send. Each becomes part of a path, so each is checked here first.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tovrin {

struct HubName {
  std::string repository;  // "org/repo"
  std::string quant;       // Empty if none was given.

  std::string text() const { return quant.empty() ? repository : repository + ":" + quant; }
};

// Nothing unless `text` is "org/repo" or "org/repo:QUANT", by the hub's rules for repository names.
std::optional<HubName> parse_hub_name(std::string_view text);

// Whether `path` stays inside the folder that it is relative to, on any system, and is safe to print.
bool is_safe_relative_path(std::string_view path);

// Whether `text` is exactly that many lower-case hexadecimal digits.
bool is_hex(std::string_view text, size_t digits);

inline constexpr size_t kSha1Digits = 40;
inline constexpr size_t kSha256Digits = 64;

// The start of a server's text, with "?" for everything but printable ASCII.
std::string printable(std::string_view text);

}  // namespace tovrin
