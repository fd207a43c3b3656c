#include "text/tokenizer/vocabulary.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <limits>

#include "base/error.h"

namespace tovrin {
namespace {

constexpr uint32_t kIdMask = std::bit_ceil(Vocabulary::kMaxTokens + 1) - 1;

// Loading waits mostly for cache misses in the index. Those of a batch overlap.
constexpr size_t kBatch = 64;

size_t hash_of(std::string_view spelling) { return std::hash<std::string_view>()(spelling); }
uint32_t tag_of(size_t hash) { return static_cast<uint32_t>(hash >> 32) & ~kIdMask; }

std::optional<Token> token_in(uint32_t slot) {
  return slot == 0 ? std::nullopt : std::optional(static_cast<Token>(slot & kIdMask) - 1);
}

}  // namespace

void StringList::push_back(std::string_view text) {
  if (bytes_.size() + text.size() > std::numeric_limits<uint32_t>::max()) fail("the vocabulary is larger than 4 GiB");
  bytes_ += text;
  offsets_.push_back(static_cast<uint32_t>(bytes_.size()));
}

Vocabulary::Vocabulary(StringList spellings) : spellings_(std::move(spellings)) { index_from(0); }

Token Vocabulary::add(std::string_view spelling) {
  spellings_.push_back(spelling);
  index_from(size() - 1);
  return static_cast<Token>(size() - 1);
}

std::optional<Token> Vocabulary::find(std::string_view spelling) const {
  return token_in(slots_[slot_of(spelling, hash_of(spelling))]);
}

std::vector<std::optional<Token>> Vocabulary::find_joined_pairs(const StringList& parts) const {
  std::vector<std::optional<Token>> tokens(parts.size() / 2);
  std::array<size_t, kBatch> hashes{};
  for (size_t first = 0; first < tokens.size(); first += kBatch) {
    const size_t count = std::min(kBatch, tokens.size() - first);
    const auto joined = [&](size_t i) { return parts.joined(2 * (first + i), 2); };
    for (size_t i = 0; i < count; ++i) {
      hashes[i] = hash_of(joined(i));
      __builtin_prefetch(&slots_[first_slot(hashes[i])]);
    }
    for (size_t i = 0; i < count; ++i) {
      if (const std::optional<Token> likely = token_in(slots_[first_slot(hashes[i])]))
        __builtin_prefetch((*this)[*likely].data());
    }
    for (size_t i = 0; i < count; ++i) tokens[first + i] = token_in(slots_[slot_of(joined(i), hashes[i])]);
  }
  return tokens;
}

// The slot that holds `spelling`, or else the free one that would.
size_t Vocabulary::slot_of(std::string_view spelling, size_t hash) const {
  for (size_t at = first_slot(hash);; at = first_slot(at + 1)) {
    const uint32_t slot = slots_[at];
    if (slot == 0 || ((slot & ~kIdMask) == tag_of(hash) && (*this)[*token_in(slot)] == spelling)) return at;
  }
}

void Vocabulary::index_from(size_t first_id) {
  if (size() > kMaxTokens) fail("the vocabulary has {} tokens, and the limit is {}", size(), kMaxTokens);
  if (3 * size() > 2 * slots_.size()) {
    slots_.assign(std::bit_ceil(2 * size()), 0);
    first_id = 0;
  }
  std::array<size_t, kBatch> hashes{};
  for (size_t first = first_id; first < size(); first += kBatch) {
    const size_t count = std::min(kBatch, size() - first);
    for (size_t i = 0; i < count; ++i) {
      hashes[i] = hash_of(spellings_[first + i]);
      __builtin_prefetch(&slots_[first_slot(hashes[i])]);
    }
    for (size_t i = 0; i < count; ++i) {
      const std::string_view spelling = spellings_[first + i];
      if (spelling.size() > kMaxSpellingBytes) {
        fail("token {} is {} bytes long, and the limit is {}", first + i, spelling.size(), kMaxSpellingBytes);
      }
      uint32_t& slot = slots_[slot_of(spelling, hashes[i])];
      if (slot == 0 && !spelling.empty()) slot = tag_of(hashes[i]) | static_cast<uint32_t>(first + i + 1);
    }
  }
}

}  // namespace tovrin
