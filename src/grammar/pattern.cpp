#include "grammar/pattern.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"

namespace tovrin::grammar {
namespace {

constexpr size_t kMaxPatternSteps = 20'000;

uint64_t saturated(double length) { return length >= 0x1p53 ? kUnbounded : static_cast<uint64_t>(length); }

uint64_t length_of(const Pattern& pattern, bool is_longest) {
  if (pattern.kind == Pattern::Kind::kCharacter) return 1;
  const bool is_choice = pattern.kind == Pattern::Kind::kChoice;
  double total = is_choice && !is_longest ? 0x1p53 : 0;
  for (const Pattern& part : pattern.parts) {
    const auto length = static_cast<double>(length_of(part, is_longest));
    total = !is_choice ? total + length : is_longest ? std::max(total, length) : std::min(total, length);
  }
  const uint64_t times = pattern.kind != Pattern::Kind::kRepeat ? 1 : is_longest ? pattern.most : pattern.least;
  return saturated(total * static_cast<double>(times));
}

// An EBNF class of the characters that are also in one of `limits`. Empty if there are none.
std::string class_within(const Pattern& pattern, std::initializer_list<Pattern::Range> limits) {
  std::string ranges;
  for (const Pattern::Range limit : limits) {
    for (const Pattern::Range range : pattern.characters) {
      const uint32_t first = std::max(range.first, limit.first);
      const uint32_t last = std::min(range.last, limit.last);
      if (first <= last) ranges += fmt::format("\\U{:08x}-\\U{:08x}", first, last);
    }
  }
  return ranges.empty() ? "" : "[" + ranges + "]";
}

class PatternWriter {
 public:
  PatternWriter(Rules& rules, Spelling spelling) : rules_(rules), spelling_(spelling) {}

  std::string write(const Pattern& pattern, std::string next) {
    if (++steps_ > kMaxPatternSteps) fail("its repetitions come to over {} characters", kMaxPatternSteps);
    std::vector<std::string> options;
    switch (pattern.kind) {
      case Pattern::Kind::kCharacter:
        return add(pattern, character(pattern, next));
      case Pattern::Kind::kSequence:
        for (const Pattern& part : pattern.parts | std::views::reverse) next = write(part, next);
        return next;
      case Pattern::Kind::kChoice:
        for (const Pattern& part : pattern.parts) options.push_back(write(part, next));
        return rules_.add(any_of(options));
      case Pattern::Kind::kRepeat:
        break;
    }
    const Pattern& part = pattern.parts[0];
    // A character stands in the rule itself, which XGrammar compiles much faster.
    const auto once_then = [&](const std::string& rest) {
      if (++steps_ > kMaxPatternSteps || part.kind != Pattern::Kind::kCharacter) return write(part, rest);
      return character(part, rest);
    };
    std::string rest = next;
    if (pattern.most == kUnbounded) {
      rest = rules_.reserve();
      rules_.define(rest, any_of({once_then(rest), next}));
    } else {
      for (uint64_t i = pattern.least; i < pattern.most; ++i) rest = add(part, any_of({once_then(rest), next}));
    }
    for (uint64_t i = 0; i < pattern.least; ++i) rest = write(part, rest);
    return rest;
  }

 private:
  std::string add(const Pattern& first, const std::string& body) {
    const auto takes = [&](char32_t letter) { return !class_within(first, {{letter, letter}}).empty(); };
    return takes('e') && takes('t') ? rules_.add_wordy(body) : rules_.add(body);
  }

  std::string character(const Pattern& pattern, const std::string& next) {
    constexpr Pattern::Range kAboveSurrogates{0xE000, 0x10FFFF};
    std::vector<std::string> options;
    const auto offer = [&](const std::string& spelt) {
      if (!spelt.empty()) options.push_back(spelt + " " + next);
    };
    if (spelling_ == Spelling::kBetweenTags) {
      offer(class_within(pattern, {{'\t', '<' - 1}, {'<' + 1, 0xD7FF}, kAboveSurrogates}));
      if (options.empty()) offer(class_within(pattern, {{'<', '<'}}));
    } else {
      offer(class_within(pattern, {{' ', '"' - 1}, {'"' + 1, '\\' - 1}, {'\\' + 1, 0xD7FF}, kAboveSurrogates}));
      std::string letters;
      for (const auto& [code, letter] :
           {std::pair(U'"', "\""), {U'\\', "\\\\"}, {U'\n', "n"}, {U'\r', "r"}, {U'\t', "t"}}) {
        if (!class_within(pattern, {{code, code}}).empty()) letters += letter;
      }
      if (!letters.empty()) offer(fmt::format(R"("\\" [{}])", letters));
    }
    if (options.empty()) fail("it asks for a character that is never written");
    return any_of(options);
  }

  Rules& rules_;
  Spelling spelling_;
  size_t steps_ = 0;
};

}  // namespace

uint64_t Pattern::shortest() const { return length_of(*this, false); }
uint64_t Pattern::longest() const { return length_of(*this, true); }

bool limit_length(Pattern& pattern, uint64_t least, uint64_t most) {
  if (pattern.shortest() >= least && pattern.longest() <= most) return true;
  if (pattern.kind != Pattern::Kind::kSequence) return false;
  const auto varies = [](const Pattern& part) { return part.shortest() != part.longest(); };
  const auto repeat = std::ranges::find_if(pattern.parts, varies);
  if (std::ranges::count_if(pattern.parts, varies) != 1 || repeat->kind != Pattern::Kind::kRepeat ||
      repeat->parts[0].kind != Pattern::Kind::kCharacter || pattern.shortest() > most) {
    return false;
  }
  const uint64_t others = pattern.shortest() - repeat->least;
  repeat->least = std::max(repeat->least, least - std::min(least, others));
  if (most != kUnbounded) repeat->most = std::min(repeat->most, most - others);
  return repeat->least <= repeat->most;
}

std::string pattern_rule(Rules& rules, const Pattern& pattern, Spelling spelling, const std::string& next) {
  return PatternWriter(rules, spelling).write(pattern, next);
}

}  // namespace tovrin::grammar
