#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tovrin {

// Optional abilities of a device, as bits. Kernels state what they need in the same terms.
using Features = uint32_t;
inline constexpr Features kAvx2 = 1U << 0;  // with FMA and F16C
inline constexpr Features kAvxVnni = 1U << 1;
inline constexpr Features kAvx512 = 1U << 2;    // F, BW, DQ, VL and VNNI
inline constexpr Features kAvx512Bw = 1U << 3;  // the same without VNNI
inline constexpr Features kNeon = 1U << 8;
inline constexpr Features kDotprod = 1U << 9;
inline constexpr Features kI8mm = 1U << 10;

inline constexpr Features kSubgroups = 1U << 4;  // their sums and shuffles
inline constexpr Features kIntegerDot = 1U << 5;
inline constexpr Features kMatrices = 1U << 6;  // cooperative ones, of fp16 with fp32 sums

inline constexpr Features kHalfArithmetic = 1U << 16;
inline constexpr Features kImages = 1U << 17;  // weights are best read through them

enum class GpuKind { kSoftware, kIntegrated, kDiscrete };

struct GpuProfile {
  GpuKind kind = GpuKind::kSoftware;
  std::string driver;
  std::string played;                      // the `--device-profile` that masks it, if any
  uint32_t subgroup = 1;                   // the least width that a shader may find
  uint32_t threads = 0;                    // in a workgroup
  uint32_t shared_bytes = 0;               // of a workgroup
  uint32_t groups = 0;                     // along any axis of a dispatch
  uint64_t buffer_bytes = 0;               // that can be both allocated and bound
  std::array<uint32_t, 3> matrix_shape{};  // M, N and K
};

// What a device offers, fixed when it is opened. Planning sees nothing else.
struct DeviceProfile {
  std::string backend;          // as `--device` names it
  std::string name;             // of the hardware
  std::string instruction_set;  // as `--cpu-isa` names it
  Features features = 0;
  uint64_t memory_bytes = 0;  // available to us
  size_t threads = 1;
  std::vector<size_t> cpus;         // that the threads keep to. Empty for any
  bool prefers_one_stream = false;  // a core reads memory faster in one stream than in several
  bool has_spare_adders = false;    // it does two vector additions a cycle beside two multiply-adds
  std::optional<GpuProfile> gpu;
};

// "cpu: AMD EPYC 7B13, avx2, 2 threads"
std::string describe(const DeviceProfile& device);

}  // namespace tovrin
