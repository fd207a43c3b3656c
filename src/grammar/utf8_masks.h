#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/token.h"

namespace tovrin {

class Tokenizer;

// Which tokens keep a text well-formed, in each state that a decoder of UTF-8 can be in.
class Utf8Masks {
 public:
  static constexpr size_t kBetweenCharacters = 0;
  static constexpr size_t kStates = 8;

  explicit Utf8Masks(std::shared_ptr<const Tokenizer> tokenizer);

  // A bit for each token, and at least one clear bit after them.
  std::span<const uint32_t> allowed(size_t state) const { return masks_.at(state); }

  // kStates if the token is not allowed.
  size_t after(size_t state, Token token) const;

 private:
  std::shared_ptr<const Tokenizer> tokenizer_;
  std::array<std::vector<uint32_t>, kStates> masks_;
};

}  // namespace tovrin
