// Python's int() and float() for strings.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tovrin::jinja {

// Base 0 goes by the prefix. Throws if the number does not fit.
std::optional<int64_t> parse_integer(std::string_view text, int64_t base);
std::optional<double> parse_float(std::string_view text);

// Rounds towards zero. Throws if the number does not fit.
int64_t truncate_to_integer(double number);

}  // namespace tovrin::jinja
