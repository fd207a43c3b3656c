#pragma once

#include <array>
#include <cstddef>

#include "base/token.h"

namespace tovrin {

// Notices a reply that is stuck in an exact cycle. The cycle must fill kMinTokens and go round kMinRounds times, which
// a refrain, a ruled line or a row of zeros does not.
class LoopDetector {
 public:
  static constexpr size_t kMaxPeriod = 512;
  static constexpr size_t kMinTokens = 256;
  static constexpr size_t kMinRounds = 4;

  // Whether the reply, ending with `token`, is now in a loop.
  bool push(Token token);

 private:
  size_t length_ = 0;
  std::array<Token, kMaxPeriod> recent_{};        // a ring, indexed by position
  std::array<size_t, kMaxPeriod + 1> matches_{};  // for each period, the latest tokens that equal the one a period back
};

}  // namespace tovrin
