#include "grammar/pattern.h"

#include <algorithm>
#include <ranges>
#include <utility>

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
    // Copies of a part whose length varies can be at work together, as many as a token has characters.
    const uint64_t copies = pattern.most == kUnbounded ? pattern.least + 1 : pattern.most;
    const double outer = std::exchange(overlap_, part.shortest() == part.longest()
                                                     ? overlap_
                                                     : overlap_ * static_cast<double>(std::min<uint64_t>(copies, 8)));
    std::string rest = next;
    if (pattern.most == kUnbounded) {
      rest = rules_.reserve();
      rules_.define(rest, any_of({once_then(rest), next}));
      if (is_wide(part)) rules_.count_passes(overlap_);
    } else {
      for (uint64_t i = pattern.least; i < pattern.most; ++i) rest = add(part, any_of({once_then(rest), next}));
    }
    for (uint64_t i = 0; i < pattern.least; ++i) rest = write(part, rest);
    overlap_ = outer;
    return rest;
  }

 private:
  // More than hexadecimal digits.
  static bool is_wide(const Pattern& pattern) {
    size_t count = 0;
    for (const Pattern::Range range : pattern.characters) count += range.last - range.first + 1;
    return count > 24;
  }

  std::string add(const Pattern& first, const std::string& body) {
    const size_t before = rules_.text().size();
    std::string name = rules_.add(body);
    if (rules_.text().size() > before && is_wide(first)) rules_.count_passes(overlap_);
    return name;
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
  double overlap_ = 1;
};

// The most characters in a row after which a match cannot end. That is unbounded if something must follow a loop.
uint64_t longest_gap(const Pattern& pattern) {
  if (pattern.kind == Pattern::Kind::kCharacter) return 1;
  double total = 0;
  bool is_last = true;  // in that all the parts after it may be empty
  for (const Pattern& part : pattern.parts | std::views::reverse) {
    const auto gap = static_cast<double>(is_last ? longest_gap(part) : part.longest());
    total = pattern.kind == Pattern::Kind::kChoice ? std::max(total, gap) : total + gap;
    is_last = is_last && (pattern.kind == Pattern::Kind::kChoice || part.shortest() == 0);
  }
  if (pattern.least > 1)
    total += static_cast<double>(pattern.least - 1) * static_cast<double>(pattern.parts[0].longest());
  return saturated(total);
}

// False if that takes more than bounding one repeated character.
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

}  // namespace

uint64_t Pattern::shortest() const { return length_of(*this, false); }
uint64_t Pattern::longest() const { return length_of(*this, true); }

std::string pattern_rule(Rules& rules, Pattern pattern, uint64_t least, uint64_t most, Spelling spelling,
                         const std::string& next) {
  constexpr uint64_t kMostUnrolled = 32;
  PatternWriter writer(rules, spelling);
  if (Pattern exact = pattern;
      (most <= kMostUnrolled || most >= pattern.longest()) && limit_length(exact, least, most)) {
    return writer.write(exact, next);
  }
  const auto refuse = [] { fail("it cannot be combined with this minLength or maxLength"); };
  if (!limit_length(pattern, least, kUnbounded)) refuse();

  const bool is_one_piece = pattern.kind != Pattern::Kind::kSequence || longest_gap(pattern) <= most / 2;
  const std::vector<Pattern> pieces = is_one_piece ? std::vector{pattern} : pattern.parts;
  const auto is_long = [&](const Pattern& piece) { return piece.longest() > most / pieces.size(); };
  uint64_t room = most;
  for (const Pattern& piece : pieces) room -= is_long(piece) ? 0 : piece.longest();
  const uint64_t share = room / std::max<size_t>(std::ranges::count_if(pieces, is_long), 1);
  std::string rest = next;
  for (const Pattern& piece : pieces | std::views::reverse) {
    if (!is_long(piece)) {
      rest = writer.write(piece, rest);
      continue;
    }
    const uint64_t gap = longest_gap(piece);
    if (gap > share) refuse();
    rest = rules.add(fmt::format("{} {}", rules.add(writer.write(piece, kNothing), at_most(share - gap + 1)), rest));
  }
  return rest;
}

}  // namespace tovrin::grammar
