#include "sampling/loop_detector.h"

#include <algorithm>

namespace tovrin {

bool LoopDetector::push(Token token) {
  bool stuck = false;
  for (size_t period = 1; period <= std::min(length_, kMaxPeriod); ++period) {
    size_t& matches = matches_[period];
    matches = recent_[(length_ - period) % kMaxPeriod] == token ? matches + 1 : 0;
    stuck = stuck || matches + period >= std::max(kMinTokens, kMinRounds * period);
  }
  recent_[length_++ % kMaxPeriod] = token;
  return stuck;
}

}  // namespace tovrin
