#include "base/local_time.h"

#include "base/error.h"

namespace tovrin {

std::tm local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  if (localtime_r(&now, &parts) == nullptr) fail("cannot read the local time; check the system's clock");
  return parts;
}

}  // namespace tovrin
