#include "text/tokenizer/pre_tokenizer.h"

#include <optional>

#include "text/tokenizer/spelling.h"
#include "text/tokenizer/unicode.h"

namespace tovrin {
namespace {

// Whether a stretch of a word joins the one before it, given which of the two are matches.
bool joins_previous(Split::Behavior behavior, bool previous_matches, bool matches) {
  switch (behavior) {
    case Split::Behavior::MergedWithPrevious:
      return matches && !previous_matches;
    case Split::Behavior::MergedWithNext:
      return previous_matches && !matches;
    case Split::Behavior::Contiguous:
      return matches == previous_matches;
    default:
      return false;
  }
}

// No pattern has a say over bytes that are not UTF-8, so they stay.
bool is_removed(Split::Behavior behavior, std::string_view match) {
  return behavior == Split::Behavior::Removed && valid_prefix_bytes(match) == match.size();
}

// Replaces each word by what `write(out, range)` appends.
template <typename Write>
void rewrite(Words& words, const Write& write) {
  std::string text;
  text.reserve(words.text.size());
  for (ByteRange& range : words.ranges) {
    const size_t begin = text.size();
    write(text, range);
    range = {begin, text.size()};
  }
  words.text = std::move(text);
}

}  // namespace

PreTokenizer::PreTokenizer(std::span<const PreTokenizerStep> steps) {
  for (const PreTokenizerStep& step : steps) {
    if (const auto* split = std::get_if<Split>(&step)) {
      steps_.emplace_back(CompiledSplit{Regex(split->pattern), split->behavior, split->invert});
    } else if (const auto* prefix = std::get_if<WordPrefix>(&step)) {
      steps_.emplace_back(*prefix);
    } else {
      steps_.emplace_back(std::get<Respell>(step));
    }
  }
}

Words PreTokenizer::split(std::string text, bool at_start) const {
  Words words{std::move(text), {}};
  words.ranges.push_back({0, words.text.size()});
  for (const auto& step : steps_) {
    if (const auto* split = std::get_if<CompiledSplit>(&step)) {
      apply(*split, words);
    } else if (const auto* prefix = std::get_if<WordPrefix>(&step)) {
      rewrite(words, [&](std::string& out, ByteRange word) {
        const bool wanted = !prefix->first_only || (at_start && word.begin == 0);
        if (wanted && !words[word].starts_with(prefix->text)) out += prefix->text;
        out += words[word];
      });
    } else {
      rewrite(words,
              [&](std::string& out, ByteRange word) { append_spelling(out, words[word], std::get<Respell>(step)); });
    }
  }
  return words;
}

void PreTokenizer::apply(const CompiledSplit& step, Words& words) {
  std::vector<ByteRange> pieces;
  for (const ByteRange word : words.ranges) {
    size_t at = word.begin;
    std::optional<bool> previous_matches;
    const auto take_until = [&](size_t end, bool matches) {
      if (previous_matches && joins_previous(step.behavior, *previous_matches, matches)) {
        pieces.back().end = end;
      } else if (!matches || !is_removed(step.behavior, words[{at, end}])) {
        pieces.push_back({at, end});
      }
      previous_matches = matches;
      at = end;
    };
    for (const ByteRange match : step.regex.find_all(words[word])) {
      if (at < word.begin + match.begin) take_until(word.begin + match.begin, step.invert);
      take_until(word.begin + match.end, !step.invert);
    }
    if (at < word.end) take_until(word.end, step.invert);
  }
  std::erase_if(pieces, [](ByteRange piece) { return piece.begin == piece.end; });
  words.ranges = std::move(pieces);
}

}  // namespace tovrin
