#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <map>
#include <tuple>

#include "base/error.h"
#include "grammar/scalar_rules.h"

namespace tovrin::grammar {
namespace {

constexpr size_t kWholeDigits = 19;
constexpr size_t kDecimals = 17;
constexpr double kMostMultiples = 1000;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// With both ends. A long double holds every integer of 64 bits, on x86-64 and on ARM64 Linux.
struct Interval {
  long double low = -kInfinity;
  long double high = kInfinity;
};

// The least value above or at a bound: an integer, or else a double, which is what a reader makes of the digits.
long double least_from(long double bound, bool is_exclusive, bool is_whole) {
  if (is_whole) return is_exclusive ? std::floor(bound) + 1 : std::ceil(bound);
  const auto near = static_cast<double>(bound);
  return near > bound || (near == bound && !is_exclusive) ? near : std::nextafter(near, kInfinity);
}

Interval interval_of(const Schema& schema, bool is_whole) {
  Interval interval;
  for (const bool is_exclusive : {false, true}) {
    for (const Subschema& bound : schema.all(is_exclusive ? "exclusiveMinimum" : "minimum")) {
      interval.low = std::max(interval.low, least_from(bound.json->get<long double>(), is_exclusive, is_whole));
    }
    for (const Subschema& bound : schema.all(is_exclusive ? "exclusiveMaximum" : "maximum")) {
      interval.high = std::min(interval.high, -least_from(-bound.json->get<long double>(), is_exclusive, is_whole));
    }
  }
  return interval;
}

// Spells the numbers without a sign that lie in an interval, digit by digit.
class DigitWriter {
 public:
  DigitWriter(Rules& rules, Interval interval, size_t decimals)
      : rules_(rules),
        places_(kWholeDigits + decimals),
        low_(digits_of(interval.low)),
        high_(digits_of(interval.high)) {
    must_exceed_low_ = low_.find_first_not_of('0', places_) != std::string::npos || interval.low >= 1e19L;
    low_.resize(places_, '0');
    high_.resize(places_, '0');
  }

  void add_options(std::vector<std::string>& options) {
    for (size_t first = 0; first < kWholeDigits && first <= low_.find_first_not_of('0'); ++first) {
      const std::string rule = digit(first, true, high_.find_first_not_of('0') >= first, first + 1 < kWholeDigits);
      if (!rule.empty()) options.push_back(rule);
    }
  }

 private:
  // Without the point, and with all the whole digits.
  static std::string digits_of(long double bound) {
    if (bound >= 1e19L) return std::string(kWholeDigits + kDecimals, '9');
    if (bound == std::floor(bound)) return fmt::format("{:019}", static_cast<uint64_t>(bound));
    std::array<char, 400> buffer{};
    char* end = std::to_chars(buffer.data(), &buffer.back(), static_cast<double>(bound), std::chars_format::fixed).ptr;
    return fmt::format("{:019}{}", static_cast<uint64_t>(bound),
                       std::string(std::find(buffer.data(), end, '.') + 1, end));
  }

  // The digit at `place` and all after it; empty if there can be none. The flags say which bounds the digits so far
  // equal.
  std::string digit(size_t place, bool is_low, bool is_high, bool bars_zero = false) {
    const char least = std::max(is_low ? low_[place] : '0', bars_zero ? '1' : '0');
    const char most = is_high ? high_[place] : '9';
    std::vector<std::string> options;
    for (char first = least, last = 0; first <= most; first = static_cast<char>(last + 1)) {
      const bool stays_low = is_low && first == low_[place];
      const bool stays_high = is_high && first == most;
      last = stays_low || stays_high ? first : static_cast<char>(most - (is_high ? 1 : 0));
      const std::string after = rest(place + 1, stays_low, stays_high);
      if (!after.empty()) options.push_back(fmt::format("[{}-{}] {}", first, last, after));
    }
    return options.empty() ? "" : rules_.add(any_of(options));
  }

  std::string rest(size_t place, bool is_low, bool is_high) {
    const auto [known, is_new] = rests_.try_emplace({place, is_low, is_high});
    if (!is_new) return known->second;
    std::vector<std::string> options;
    const bool is_too_low = is_low && (must_exceed_low_ || low_.find_first_not_of('0', place) != std::string::npos);
    if (place >= kWholeDigits && !is_too_low) options.emplace_back(kNothing);
    if (const std::string more = place < places_ ? digit(place, is_low, is_high) : ""; !more.empty()) {
      options.push_back((place == kWholeDigits ? "\".\" " : "") + more);
    }
    return known->second = options.empty() ? "" : rules_.add(any_of(options));
  }

  Rules& rules_;
  size_t places_;
  std::string low_;
  std::string high_;
  bool must_exceed_low_ = false;  // since it has more decimals than are written
  std::map<std::tuple<size_t, bool, bool>, std::string> rests_;
};

// Such as 1.5e-7, for each power of ten whose whole decade lies in the interval.
void add_scientific(Rules& rules, Interval interval, std::vector<std::string>& options) {
  const auto power_of_ten = [](int exponent) { return std::stod(fmt::format("1e{}", exponent)); };
  std::vector<std::string> exponents;
  for (int exponent = -40; exponent <= 40; ++exponent) {
    if (power_of_ten(exponent) < interval.low || power_of_ten(exponent + 1) > interval.high) continue;
    exponents.push_back(fmt::format(R"({} {} "{}")", exponent < 0 ? R"("-")" : R"("+"?)",
                                    std::abs(exponent) < 10 ? R"("0"?)" : "", std::abs(exponent)));
  }
  if (!exponents.empty()) options.push_back(R"([1-9] ("." [0-9]{1,17})? [eE] )" + rules.add(any_of(exponents)));
}

std::string interval_rule(Rules& rules, const Schema& schema, Interval interval, size_t decimals) {
  std::vector<std::string> signed_options;
  for (const bool is_negative : {false, true}) {
    const Interval sizes = is_negative ? Interval{std::max<long double>(-interval.high, 1e-300), -interval.low}
                                       : Interval{std::max<long double>(interval.low, 0), interval.high};
    if (sizes.low > sizes.high) continue;
    std::vector<std::string> options;
    DigitWriter(rules, sizes, decimals).add_options(options);
    if (decimals == kDecimals) add_scientific(rules, sizes, options);
    if (!options.empty()) signed_options.push_back((is_negative ? "\"-\" " : "") + rules.add(any_of(options)));
  }
  if (signed_options.empty()) schema.refuse("no such number lies between the minimum and the maximum");
  return any_of(signed_options);
}

// A rule for each remainder that the digits so far can leave.
std::string positive_multiples(Rules& rules, int64_t divisor) {
  std::vector<std::string> names(static_cast<size_t>(divisor));
  for (std::string& name : names) name = rules.reserve();
  const auto next_digit = [&](int64_t remainder, int64_t first) {
    std::vector<std::string> options;
    for (int64_t digit = first; digit < 10; ++digit) {
      options.push_back(
          fmt::format("\"{}\" {}", digit, names[static_cast<size_t>((remainder * 10 + digit) % divisor)]));
    }
    return any_of(options);
  };
  for (int64_t i = 0; i < divisor; ++i) {
    rules.define(names[static_cast<size_t>(i)], (i == 0 ? "\"\" | " : "") + next_digit(i, 0));
  }
  return rules.add(next_digit(0, 1), at_most(12));  // A longer one ends at its next chance.
}

std::string multiples(Rules& rules, const Subschema& stated, Interval interval, bool is_whole) {
  const auto divisor = stated.json->get<double>();
  const double steps = divisor * (is_whole ? 1 : 1024);  // so that every multiple is exact
  if (divisor <= 0 || divisor > 1e9 || steps != std::trunc(steps)) {
    stated.refuse("multipleOf is supported for a whole number, a half, a quarter, a tenth, a hundredth and so on");
  }
  const long double first = std::ceil(interval.low / divisor);
  const long double last = std::floor(interval.high / divisor);
  if (last < first) stated.refuse("no number in the range is such a multiple");
  if (last - first <= kMostMultiples && std::abs(first * divisor) < 1e12) {
    std::vector<std::string> options;
    for (auto count = static_cast<int64_t>(first); count <= static_cast<int64_t>(last); ++count) {
      options.push_back(literal(fmt::format("{}", static_cast<double>(count) * divisor)));
    }
    return any_of(options);
  }
  constexpr double kNoBound = 0x1p53 - 1;  // which zod states for every integer
  const bool has_negatives = interval.low <= -kNoBound;
  if (divisor > 100 || divisor != std::trunc(divisor) || interval.high < kNoBound ||
      (!has_negatives && first != 0 && first != 1)) {
    stated.refuse(
        fmt::format("multipleOf needs a range of at most {} multiples, or a whole divisor up to 100 and no maximum",
                    kMostMultiples));
  }
  const std::string positive = positive_multiples(rules, static_cast<int64_t>(divisor));
  return fmt::format("({}{} {})", first <= 0 ? "\"0\" | " : "", has_negatives ? "\"-\"?" : "", positive);
}

}  // namespace

std::string number_rule(Rules& rules, const Schema& schema, bool is_whole) {
  const Interval interval = interval_of(schema, is_whole);
  if (const std::optional<Subschema> divisor = schema.single("multipleOf")) {
    for (size_t decimals = 0; decimals < 10; ++decimals) {
      if (*divisor->json == std::stod(fmt::format("1e-{}", decimals))) {
        return interval_rule(rules, schema, interval, is_whole ? 0 : decimals);
      }
    }
    return multiples(rules, *divisor, interval, is_whole);
  }
  if (interval.low == -kInfinity && interval.high == kInfinity) return is_whole ? "json_integer" : "json_number";
  return interval_rule(rules, schema, interval, is_whole ? 0 : kDecimals);
}

}  // namespace tovrin::grammar
