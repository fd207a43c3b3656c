#include "base/error.h"

namespace tovrin {

void fail_assertion(const char* condition, const char* file, int line) {
  throw std::logic_error(
      fmt::format("internal error at {}:{}: expected {}. Please report this", file, line, condition));
}

}  // namespace tovrin
