#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/token.h"

namespace tovrin {

// Many short strings, back to back in one block of memory.
class StringList {
 public:
  void push_back(std::string_view text);

  size_t size() const { return offsets_.size() - 1; }
  std::string_view operator[](size_t index) const { return joined(index, 1); }
  std::string_view joined(size_t first, size_t count) const {
    return {bytes_.data() + offsets_[first], offsets_[first + count] - offsets_[first]};
  }

  // Where a string starts in the block. `offset(size())` is the size of the block.
  size_t offset(size_t index) const { return offsets_[index]; }

 private:
  std::string bytes_;
  std::vector<uint32_t> offsets_{0};
};

// Tokens as their file spells them, such as "Ġworld" or "▁world", by id and by spelling.
class Vocabulary {
 public:
  static constexpr size_t kMaxTokens = 4'000'000;
  static constexpr size_t kMaxSpellingBytes = 4096;

  Vocabulary() = default;
  explicit Vocabulary(StringList spellings);

  // Gives `spelling` the next id.
  Token add(std::string_view spelling);

  // Finds the first of equal spellings, and never an empty one.
  std::optional<Token> find(std::string_view spelling) const;

  // Finds `parts[0] + parts[1]`, `parts[2] + parts[3]` and so on, faster than one by one.
  std::vector<std::optional<Token>> find_joined_pairs(const StringList& parts) const;

  bool contains(int64_t id) const { return id >= 0 && static_cast<size_t>(id) < size(); }
  std::string_view operator[](Token token) const { return spellings_[static_cast<size_t>(token)]; }
  const StringList& spellings() const { return spellings_; }
  size_t size() const { return spellings_.size(); }

 private:
  size_t first_slot(size_t hash) const { return hash & (slots_.size() - 1); }
  size_t slot_of(std::string_view spelling, size_t hash) const;
  void index_from(size_t first_id);

  StringList spellings_;
  // Open addressing, at most two thirds full. A slot holds id + 1 under a few bits of the hash, which spare most probes
  // a look at the spelling; 0 is a free slot.
  std::vector<uint32_t> slots_ = std::vector<uint32_t>(2);
};

}  // namespace tovrin
