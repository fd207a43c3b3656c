#include "text/tokenizer/vocabulary.h"

#include <bit>
#include <functional>
#include <limits>

#include "base/error.h"

namespace tovrin {
namespace {

constexpr uint32_t kIdMask = std::bit_ceil(Vocabulary::kMaxTokens + 1) - 1;

size_t hash_of(std::string_view spelling) { return std::hash<std::string_view>()(spelling); }
uint32_t tag_of(size_t hash) { return static_cast<uint32_t>(hash >> 32) & ~kIdMask; }
Token token_in(uint32_t slot) { return static_cast<Token>(slot & kIdMask) - 1; }

}  // namespace

void StringList::push_back(std::string_view text) {
  if (bytes_.size() + text.size() > std::numeric_limits<uint32_t>::max()) fail("the vocabulary is larger than 4 GiB");
  bytes_ += text;
  offsets_.push_back(static_cast<uint32_t>(bytes_.size()));
}

void Vocabulary::reserve(size_t tokens) {
  if (tokens > kMaxTokens) fail("the vocabulary has {} tokens, and the limit is {}", tokens, kMaxTokens);
  if (2 * tokens <= slots_.size()) return;
  slots_.assign(std::bit_ceil(2 * tokens), 0);
  for (Token token = 0; contains(token); ++token) index(token);
}

Token Vocabulary::add(std::string_view spelling) {
  const auto token = static_cast<Token>(size());
  if (spelling.size() > kMaxSpellingBytes) {
    fail("token {} is {} bytes long, and the limit is {}", token, spelling.size(), kMaxSpellingBytes);
  }
  reserve(size() + 1);
  spellings_.push_back(spelling);
  index(token);
  return token;
}

std::optional<Token> Vocabulary::find(std::string_view spelling) const {
  const uint32_t slot = slots_[slot_of(spelling, hash_of(spelling))];
  if (slot == 0) return std::nullopt;
  return token_in(slot);
}

// The slot that holds `spelling`, or else the free one that would.
size_t Vocabulary::slot_of(std::string_view spelling, size_t hash) const {
  const size_t mask = slots_.size() - 1;
  for (size_t at = hash & mask;; at = (at + 1) & mask) {
    const uint32_t slot = slots_[at];
    if (slot == 0 || ((slot & ~kIdMask) == tag_of(hash) && (*this)[token_in(slot)] == spelling)) return at;
  }
}

void Vocabulary::index(Token token) {
  const std::string_view spelling = (*this)[token];
  if (spelling.empty()) return;
  const size_t hash = hash_of(spelling);
  uint32_t& slot = slots_[slot_of(spelling, hash)];
  if (slot == 0) slot = tag_of(hash) | static_cast<uint32_t>(token + 1);
}

}  // namespace tovrin
