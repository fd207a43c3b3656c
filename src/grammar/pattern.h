// The regular expressions of JSON Schema, which are ECMAScript's.
//
// XGrammar's automata for them accept too much: "02" for -?(0|[1-9][0-9]{0,17}). So they are read here, and it gets
// rules of the plainest kind.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "grammar/rules.h"

namespace tovrin::grammar {

struct Pattern {
  enum class Kind { kCharacter, kSequence, kChoice, kRepeat };
  struct Range {
    char32_t first;
    char32_t last;
  };

  Kind kind = Kind::kSequence;
  std::vector<Range> characters;  // ascending, and apart
  std::vector<Pattern> parts;     // a repeat has one
  uint64_t least = 0;             // repetitions
  uint64_t most = 0;

  // Of a match, in characters.
  uint64_t shortest() const;
  uint64_t longest() const;
};

// A pattern with no anchor stands for a whole text, as its author nearly always means. With one anchor, any text may
// stand at the other end, and at both ends of a lone character such as \S. Throws Error for lookarounds,
// back-references, word boundaries and Unicode properties.
Pattern parse_pattern(std::string_view regex);

// In a JSON string, some characters are escaped. Between tags, "<" is avoided.
enum class Spelling { kJson, kBetweenTags };

// An expression for a match of `least` to `most` characters, and then `next`. Each rule takes one character and hands
// on to another, so XGrammar can judge whole tokens in advance. Parts that have no bound of their own share `most`
// equally. Throws Error if the lengths cannot be kept.
std::string pattern_rule(Rules& rules, Pattern pattern, uint64_t least, uint64_t most, Spelling spelling,
                         const std::string& next);

}  // namespace tovrin::grammar
