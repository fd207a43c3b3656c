#include <algorithm>
#include <charconv>
#include <optional>

#include "base/error.h"
#include "grammar/pattern.h"
#include "text/tokenizer/unicode.h"

namespace tovrin::grammar {
namespace {

using Ranges = std::vector<Pattern::Range>;

constexpr char32_t kLastCharacter = 0x10FFFF;
constexpr size_t kMaxPatternBytes = 8192;
constexpr size_t kMaxGroupDepth = 32;

Ranges merged(Ranges ranges) {
  std::ranges::sort(ranges, {}, &Pattern::Range::first);
  Ranges result;
  for (const Pattern::Range range : ranges) {
    if (result.empty() || range.first > result.back().last + 1) result.push_back(range);
    result.back().last = std::max(result.back().last, range.last);
  }
  return result;
}

Ranges all_but(const Ranges& ranges) {
  Ranges result;
  char32_t next = 0;
  for (const Pattern::Range range : merged(ranges)) {
    if (range.first > next) result.push_back({next, range.first - 1});
    next = range.last + 1;
  }
  if (next <= kLastCharacter) result.push_back({next, kLastCharacter});
  return result;
}

Pattern one_of(const Ranges& ranges) { return {Pattern::Kind::kCharacter, merged(ranges)}; }

class PatternParser {
 public:
  explicit PatternParser(std::string_view regex) : rest_(regex) {}

  Pattern whole() {
    Pattern pattern = choice(0);
    if (!rest_.empty()) fail("a \")\" closes nothing");
    return pattern;
  }

 private:
  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  char32_t take_character() {
    if (rest_.empty()) fail("it ends too soon");
    const Character character = first_character(rest_);
    rest_.remove_prefix(character.bytes.size());
    return character.code;
  }

  std::optional<uint32_t> take_number(int base, size_t most_digits) {
    uint32_t value = 0;
    const std::string_view digits = rest_.substr(0, most_digits);
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    if (error != std::errc()) return std::nullopt;
    rest_.remove_prefix(static_cast<size_t>(end - digits.data()));
    return value;
  }

  bool is_at_end_of_option() const { return rest_.empty() || rest_[0] == '|' || rest_[0] == ')'; }

  Pattern choice(size_t depth) {
    if (depth > kMaxGroupDepth) fail("its groups are nested over {} deep", kMaxGroupDepth);
    Pattern options{Pattern::Kind::kChoice};
    do {
      options.parts.push_back(sequence(depth, options.parts.empty()));
    } while (take("|"));
    return options.parts.size() == 1 ? std::move(options.parts[0]) : std::move(options);
  }

  Pattern sequence(size_t depth, bool is_first) {
    Pattern pattern;
    const bool has_start = depth == 0 && take("^");
    bool has_end = false;
    while (!is_at_end_of_option()) {
      if (has_end) fail("\"$\" is supported only at its end");
      has_end = depth == 0 && take("$");
      if (!has_end) pattern.parts.push_back(with_quantifier(atom(depth)));
    }
    const bool is_lone =
        rest_.empty() && is_first && pattern.parts.size() == 1 && pattern.parts[0].kind == Pattern::Kind::kCharacter;
    const Pattern anything{Pattern::Kind::kRepeat, {}, {one_of(all_but({}))}, 0, kUnbounded};
    if (!has_start && (has_end || is_lone)) pattern.parts.insert(pattern.parts.begin(), anything);
    if (!has_end && (has_start || is_lone)) pattern.parts.push_back(anything);
    return pattern;
  }

  Pattern with_quantifier(Pattern part) {
    Pattern repeat{Pattern::Kind::kRepeat, {}, {}, 0, kUnbounded};
    if (take("?")) {
      repeat.most = 1;
    } else if (take("+")) {
      repeat.least = 1;
    } else if (take("{")) {
      const std::optional<uint32_t> least = take_number(10, 9);
      repeat.least = repeat.most = least.value_or(0);
      if (take(",")) repeat.most = std::optional<uint64_t>(take_number(10, 9)).value_or(kUnbounded);
      if (!least || !take("}") || repeat.least > repeat.most) fail("a \"{{\" starts no count such as {{2,5}}");
    } else if (!take("*")) {
      return part;
    }
    take("?");  // A lazy repeat matches the same texts.
    repeat.parts.push_back(std::move(part));
    return repeat;
  }

  Pattern atom(size_t depth) {
    if (take("(")) {
      if (rest_.starts_with("?<") && !rest_.starts_with("?<=") && !rest_.starts_with("?<!")) {
        while (take_character() != '>') {
        }
      } else if (!take("?:") && take("?")) {
        fail("lookarounds and flags are not supported");
      }
      Pattern group = choice(depth + 1);
      if (!take(")")) fail("a \"(\" is never closed");
      return group;
    }
    if (take("[")) return character_class();
    if (take(".")) return one_of(all_but({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}));
    if (std::string_view("^$*+?").find(rest_[0]) != std::string_view::npos)
      fail("\"{}\" is not supported in that place", rest_[0]);
    return one_of(member());
  }

  Pattern character_class() {
    const bool is_negated = take("^");
    const auto is_single = [](const Ranges& ranges) { return ranges.size() == 1 && ranges[0].first == ranges[0].last; };
    Ranges ranges;
    while (!take("]")) {
      Ranges more = member();
      if (is_single(more) && !rest_.starts_with("-]") && take("-")) {
        const Ranges last = member();
        if (!is_single(last) || last[0].first < more[0].first) fail("a range of characters is out of order");
        more[0].last = last[0].first;
      }
      ranges.insert(ranges.end(), more.begin(), more.end());
    }
    return one_of(is_negated ? all_but(ranges) : ranges);
  }

  // A character, or an escape.
  Ranges member() {
    const auto only = [](char32_t code) { return Ranges{{code, code}}; };
    if (!take("\\")) return only(take_character());
    const char32_t letter = take_character();
    const auto shorthand = [&](const Ranges& ranges) { return letter >= 'a' ? ranges : all_but(ranges); };
    if (letter == 'd' || letter == 'D') return shorthand({{'0', '9'}});
    if (letter == 'w' || letter == 'W') return shorthand({{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}});
    if (letter == 's' || letter == 'S') {
      return shorthand({{'\t', '\r'},
                        {' ', ' '},
                        {0xA0, 0xA0},
                        {0x1680, 0x1680},
                        {0x2000, 0x200A},
                        {0x2028, 0x2029},
                        {0x202F, 0x202F},
                        {0x205F, 0x205F},
                        {0x3000, 0x3000},
                        {0xFEFF, 0xFEFF}});
    }
    if (const size_t at = std::u32string_view(U"tnvfr").find(letter); at != std::u32string_view::npos) {
      return only(static_cast<char32_t>('\t' + at));
    }
    if (letter == 'x' || letter == 'u') {
      const size_t digits = letter == 'x' ? 2 : 4;
      const size_t before = rest_.size();
      const std::optional<uint32_t> code = take_number(16, digits);
      if (code && before - rest_.size() == digits) return only(*code);
    }
    const bool is_word = (letter >= '0' && letter <= '9') || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z');
    if (is_word) fail("\"\\{}\" is not supported", static_cast<char>(letter));
    return only(letter);
  }

  std::string_view rest_;
};

}  // namespace

Pattern parse_pattern(std::string_view regex) {
  if (regex.size() > kMaxPatternBytes) fail("it has over {} bytes", kMaxPatternBytes);
  return PatternParser(regex).whole();
}

}  // namespace tovrin::grammar
