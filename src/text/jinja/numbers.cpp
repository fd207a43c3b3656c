#include "text/jinja/numbers.h"

#include <charconv>
#include <cmath>
#include <limits>
#include <locale>
#include <sstream>
#include <string>

#include "base/string_utils.h"
#include "text/jinja/unicode.h"

namespace tovrin::jinja {
namespace {

struct Numeral {
  bool negative = false;
  std::string digits;  // in lower case, without the sign and the underscores between digits
};

Numeral split_numeral(std::string_view text) {
  text.remove_prefix(leading_space_bytes(text));
  text.remove_suffix(trailing_space_bytes(text));
  Numeral numeral{text.starts_with('-'), {}};
  if (numeral.negative || text.starts_with('+')) text.remove_prefix(1);
  for (size_t i = 0; i < text.size(); ++i) {
    const bool separates = text[i] == '_' && i > 0 && i + 1 < text.size() && text[i - 1] != '_';
    if (!separates) numeral.digits += text[i];
  }
  numeral.digits = to_lower(numeral.digits);
  return numeral;
}

}  // namespace

std::optional<int64_t> parse_integer(std::string_view text, int64_t base) {
  const Numeral numeral = split_numeral(text);
  std::string_view digits = numeral.digits;
  const int prefix_base = digits.starts_with("0x")   ? 16
                          : digits.starts_with("0o") ? 8
                          : digits.starts_with("0b") ? 2
                                                     : 10;
  if (base == 0) base = prefix_base;
  if (base == prefix_base && base != 10) digits.remove_prefix(2);
  if (base < 2 || base > 36 || digits.starts_with('-')) return std::nullopt;
  int64_t value = 0;
  const char* const end = digits.data() + digits.size();
  const std::from_chars_result result = std::from_chars(end - digits.size(), end, value, static_cast<int>(base));
  if (result.ptr != end || result.ec == std::errc::invalid_argument) return std::nullopt;
  if (result.ec != std::errc()) fail("the integer {} does not fit 64 bits", excerpt(digits));
  return numeral.negative ? -value : value;
}

std::optional<double> parse_float(std::string_view text) {
  const Numeral numeral = split_numeral(text);
  const std::string& digits = numeral.digits;
  double value = std::numeric_limits<double>::infinity();
  if (digits == "nan") return std::numeric_limits<double>::quiet_NaN();
  if (digits != "inf" && digits != "infinity") {
    if (digits.find_first_of("0123456789.") != 0 || digits.find_first_not_of("0123456789.e+-") != std::string::npos) {
      return std::nullopt;
    }
    std::istringstream stream(digits);  // Not every standard library has from_chars for floats.
    stream.imbue(std::locale::classic());
    stream >> value;
    if (!stream.eof() || (stream.fail() && value == 0)) return std::nullopt;
    if (stream.fail() && value > 1) value = std::numeric_limits<double>::infinity();
  }
  return numeral.negative ? -value : value;
}

int64_t truncate_to_integer(double number) {
  if (!(std::abs(number) < 0x1p63)) fail("{} does not fit an integer of 64 bits", number);
  return static_cast<int64_t>(number);
}

}  // namespace tovrin::jinja
