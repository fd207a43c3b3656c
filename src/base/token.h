#pragma once

#include <cstdint>

namespace tovrin {

using Token = int32_t;

}  // namespace tovrin
