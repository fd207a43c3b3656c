#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace tovrin {

// Optional abilities of a device, as bits. Kernels state what they need in the same terms.
using Features = uint32_t;
inline constexpr Features kAvx2 = 1U << 0;  // with FMA and F16C
inline constexpr Features kAvxVnni = 1U << 1;
inline constexpr Features kAvx512 = 1U << 2;  // F, BW, DQ, VL and VNNI

// What a device offers, fixed when it is opened. Planning sees nothing else.
struct DeviceProfile {
  std::string backend;          // as `--device` names it
  std::string name;             // of the hardware
  std::string instruction_set;  // as `--cpu-isa` names it
  Features features = 0;
  uint64_t memory_bytes = 0;  // available to us
  size_t threads = 1;
  bool prefers_one_stream = false;  // a core reads memory faster in one stream than in several
};

}  // namespace tovrin
