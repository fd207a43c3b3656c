#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tovrin {

// XXH3. It finds accidents, not attacks.
uint64_t hash_bytes(std::span<const std::byte> bytes, uint64_t seed = 0);

}  // namespace tovrin
