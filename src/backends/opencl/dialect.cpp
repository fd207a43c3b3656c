#include "backends/opencl/dialect.h"

#include <algorithm>
#include <bit>

namespace tovrin::opencl {
namespace {

// Kernels shuffle only within runs of `subgroup` threads, so a wider subgroup serves as well. Adreno's compiler chooses
// the width for each kernel, and never takes less than 32.
void choose_shuffle(const Abilities& device, Dialect& dialect) {
  const auto take = [&](const char* shuffle, uint32_t width) {
    dialect.shuffle = shuffle;
    dialect.subgroup = width;
    dialect.features |= kSubgroups;
  };
  const auto is_usable = [](uint32_t width) { return std::has_single_bit(width) && width >= 4 && width <= 64; };
  std::vector<uint32_t> widths;
  std::ranges::copy_if(device.pinnable_widths, std::back_inserter(widths), is_usable);
  const bool has_khronos = device.version >= 20 && device.extensions.contains("cl_khr_subgroup_shuffle");

  if (device.nvidia_capability >= 30) {
    take("NVIDIA_SHUFFLE", 32);
  } else if (device.extensions.contains("cl_qcom_subgroup_shuffle")) {
    take("QUALCOMM_SHUFFLE", 32);
  } else if (!widths.empty() && (has_khronos || device.extensions.contains("cl_intel_subgroups"))) {
    dialect.narrowest_subgroup = std::ranges::min(widths);
    dialect.widest_subgroup = std::ranges::max(widths);
    take(has_khronos ? "KHRONOS_SHUFFLE" : "INTEL_SHUFFLE",
         std::clamp(16U, dialect.narrowest_subgroup, dialect.widest_subgroup));
  } else if (has_khronos && is_usable(device.preferred_multiple)) {
    take("KHRONOS_SHUFFLE", device.preferred_multiple);
  }
}

// Khronos's form says whether it is fast. Where it is not, it is slower than the plain kernels.
std::string choose_dot(const Abilities& device) {
  if (device.nvidia_capability >= 61) return "NVIDIA_DOT";
  if (device.has_fast_khronos_dot) return "KHRONOS_DOT";
  if (device.extensions.contains("cl_qcom_dot_product8")) return "QUALCOMM_DOT";
  if (device.extensions.contains("cl_arm_integer_dot_product_accumulate_int8")) return "ARM_ACCUMULATING_DOT";
  if (device.extensions.contains("cl_arm_integer_dot_product_int8")) return "ARM_DOT";
  if (device.kind != GpuKind::kSoftware) return "";
  return device.extensions.contains("cl_khr_integer_dot_product") ? "KHRONOS_DOT" : "EMULATED_DOT";
}

}  // namespace

// A software device takes all that it can, since it stands in for others.
Dialect choose_dialect(const Abilities& device) {
  Dialect dialect{.dot = choose_dot(device), .has_ptx = device.nvidia_capability >= 30};
  choose_shuffle(device, dialect);
  const auto is_from = [&](std::string_view vendor) {
    return std::ranges::any_of(device.extensions, [&](const std::string& name) { return name.starts_with(vendor); });
  };
  const bool is_adreno = is_from("cl_qcom_");
  if (!dialect.dot.empty()) dialect.features |= kIntegerDot;

  // For prompts, integer dots go through local memory. Halves are better only where that is slow, as on phones.
  const bool wants_halves = dialect.dot.empty() || is_adreno || is_from("cl_arm_") || device.kind == GpuKind::kSoftware;
  if (wants_halves && device.extensions.contains("cl_khr_fp16")) dialect.features |= kHalfArithmetic;
  if (device.has_large_images && (is_adreno || device.kind == GpuKind::kSoftware)) dialect.features |= kImages;

  const bool needs_more = dialect.shuffle == "KHRONOS_SHUFFLE" || dialect.dot == "KHRONOS_DOT" || is_adreno;
  if (needs_more && device.version >= 20) dialect.language = device.version >= 30 ? "CL3.0" : "CL2.0";
  return dialect;
}

}  // namespace tovrin::opencl
