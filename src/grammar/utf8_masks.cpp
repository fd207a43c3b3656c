#include "grammar/utf8_masks.h"

#include "text/tokenizer/tokenizer.h"

namespace tovrin {
namespace {

// From table 3-7 of the Unicode Standard. States 1 to 3 wait for so many bytes of any kind, and the rest narrow the
// next.
struct NextByte {
  uint8_t least;
  uint8_t most;
  size_t state_after;
};
constexpr std::array<NextByte, Utf8Masks::kStates> kNextByte = {{{},
                                                                 {0x80, 0xBF, 0},
                                                                 {0x80, 0xBF, 1},
                                                                 {0x80, 0xBF, 2},
                                                                 {0xA0, 0xBF, 1},
                                                                 {0x80, 0x9F, 1},
                                                                 {0x90, 0xBF, 2},
                                                                 {0x80, 0x8F, 2}}};

size_t state_after_first(uint8_t byte) {
  if (byte < 0x80) return Utf8Masks::kBetweenCharacters;
  if (byte < 0xC2 || byte > 0xF4) return Utf8Masks::kStates;
  if (byte < 0xE0) return 1;
  if (byte < 0xF0) return byte == 0xE0 ? 4 : byte == 0xED ? 5 : 2;
  return byte == 0xF0 ? 6 : byte == 0xF4 ? 7 : 3;
}

}  // namespace

Utf8Masks::Utf8Masks(std::shared_ptr<const Tokenizer> tokenizer) : tokenizer_(std::move(tokenizer)) {
  for (size_t state = 0; state < kStates; ++state) {
    masks_[state].resize(tokenizer_->size() / 32 + 1);
    for (size_t token = 0; token < tokenizer_->size(); ++token) {
      if (after(state, static_cast<Token>(token)) < kStates) masks_[state][token / 32] |= 1U << token % 32;
    }
  }
}

size_t Utf8Masks::after(size_t state, Token token) const {
  for (const char c : tokenizer_->piece(token)) {
    const auto byte = static_cast<uint8_t>(c);
    const NextByte& next = kNextByte[state];
    state = state == kBetweenCharacters               ? state_after_first(byte)
            : byte >= next.least && byte <= next.most ? next.state_after
                                                      : kStates;
    if (state == kStates) break;
  }
  return state;
}

}  // namespace tovrin
