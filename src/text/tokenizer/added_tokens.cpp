#include "text/tokenizer/added_tokens.h"

#include <algorithm>

#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/unicode.h"

namespace tovrin {
namespace {

bool touches_word(std::string_view text, ByteRange range) {
  return (range.begin > 0 && is_word_character(last_character(text.substr(0, range.begin)).code)) ||
         (range.end < text.size() && is_word_character(first_character(text.substr(range.end)).code));
}

// Widens `range` over the white space that the token takes, but not to the left of `from`.
ByteRange with_stripped_space(std::string_view text, ByteRange range, size_t from, const AddedToken& token) {
  while (token.lstrip && range.begin > from) {
    const Character character = last_character(text.substr(from, range.begin - from));
    if (!is_white_space(character.code)) break;
    range.begin -= character.bytes.size();
  }
  while (token.rstrip && range.end < text.size()) {
    const Character character = first_character(text.substr(range.end));
    if (!is_white_space(character.code)) break;
    range.end += character.bytes.size();
  }
  return range;
}

}  // namespace

AddedTokenFinder::AddedTokenFinder(const TokenizerSpec& spec, std::span<const TokenKind> kinds, bool normalized) {
  for (const AddedToken& token : spec.added_tokens) {
    if (token.normalized != normalized) continue;
    MarkedText spelling;
    spelling.append(spec.vocabulary[token.id], false);
    if (normalized) spelling = normalize(spec.normalizer, spelling.view());
    if (spelling.text.empty()) continue;
    first_bytes_.set(static_cast<uint8_t>(spelling.text[0]));
    entries_.push_back({std::move(spelling.text), token, kinds[static_cast<size_t>(token.id)] == TokenKind::Text});
  }
  std::ranges::stable_sort(entries_, {}, &Entry::text);
  const auto repeats = std::ranges::unique(entries_, {}, &Entry::text);
  entries_.erase(repeats.begin(), repeats.end());
}

std::optional<AddedTokenFinder::Match> AddedTokenFinder::find(MarkedView input, size_t from, bool parse_control) const {
  for (size_t at = from; at < input.text.size();) {
    const Entry* entry =
        first_bytes_[static_cast<uint8_t>(input.text[at])] ? longest_at(input, at, parse_control) : nullptr;
    if (entry == nullptr) {
      ++at;
      continue;
    }
    const ByteRange range{at, at + entry->text.size()};
    if (!entry->token.single_word || !touches_word(input.text, range)) {
      return Match{entry->token.id, with_stripped_space(input.text, range, from, entry->token)};
    }
    at = range.end;
  }
  return std::nullopt;
}

// Walks the sorted entries like a trie: `candidates` are those that are longer than `depth` and match that far.
const AddedTokenFinder::Entry* AddedTokenFinder::longest_at(MarkedView input, size_t at, bool parse_control) const {
  const Entry* longest = nullptr;
  bool in_content = false;
  std::span<const Entry> candidates = entries_;
  for (size_t depth = 0; !candidates.empty() && at + depth < input.text.size(); ++depth) {
    const auto byte_of = [depth](const Entry& entry) { return static_cast<uint8_t>(entry.text[depth]); };
    candidates = std::ranges::equal_range(candidates, static_cast<uint8_t>(input.text[at + depth]), {}, byte_of);
    in_content = in_content || input.marks[at + depth] != 0;
    if (candidates.empty() || candidates.front().text.size() > depth + 1) continue;
    const Entry& entry = candidates.front();
    if ((parse_control || !entry.token.special) && (entry.allowed_in_content || !in_content)) longest = &entry;
    candidates = candidates.subspan(1);
  }
  return longest;
}

}  // namespace tovrin
