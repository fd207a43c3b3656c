// Reads the values of flags. Everything here throws Error, saying what was expected, on anything else.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tovrin::cli {

// Far above any context, and small enough that sums and products of two counts cannot overflow.
inline constexpr uint64_t kMaxTokens = uint64_t{1} << 30;

std::string_view trimmed(std::string_view text);

// The pieces between separators, trimmed.
std::vector<std::string_view> split(std::string_view text, char separator);

uint64_t parse_count(std::string_view text, uint64_t least, uint64_t most);

// A count, or -1 for SIZE_MAX.
size_t parse_limit(std::string_view text);

float parse_number(const std::string& text);

// One of `choices`, in any letter case.
std::string parse_choice(std::string_view text, const std::vector<std::string_view>& choices);

// A list of counts and ranges, as llama-bench writes them: "1,2,8-32+8,64-512*2".
std::vector<size_t> parse_counts(std::string_view text, uint64_t least, uint64_t most);

// Setters for a Flag.
template <typename Target>
auto store(Target& target) {
  return [&target](const std::string& value) { target = value; };
}

template <typename Target, typename Value>
auto store(Target& target, Value value) {
  return [&target, value](const std::string&) { target = value; };
}

template <typename Target>
auto store_count(Target& target, uint64_t least, uint64_t most) {
  return [&target, least, most](const std::string& value) { target = parse_count(value, least, most); };
}

template <typename Target>
auto store_choice(Target& target, std::vector<std::string_view> choices) {
  return [&target, choices = std::move(choices)](const std::string& value) { target = parse_choice(value, choices); };
}

}  // namespace tovrin::cli
