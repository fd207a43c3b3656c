#pragma once

#include <cstdint>

namespace tovrin {

using Token = int32_t;

// All the rows of an image have one negative token, which no other image ever has.
constexpr bool is_image(Token token) { return token < 0; }

}  // namespace tovrin
