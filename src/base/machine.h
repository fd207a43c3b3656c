// What this process may use of the machine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>

namespace tovrin {

// AVX2, FMA and F16C, with an operating system that saves their registers.
bool cpu_has_avx2();
bool cpu_has_avx_vnni();
bool cpu_has_avx512_bw();  // F, BW, DQ and VL
bool cpu_has_avx512();     // those and VNNI

bool cpu_has_neon();
bool cpu_has_dotprod();
bool cpu_has_i8mm();

bool cpu_is_zen5_or_later();

// The next two read Linux's /proc and /sys below `root`, which tests replace.

// How many CPUs' time the control group allows, rounded up, or SIZE_MAX.
size_t cpu_quota(const std::filesystem::path& root = "/");

// What can be had without swapping, within the control group's limit.
uint64_t available_memory_bytes(const std::filesystem::path& root = "/");

// What may still be written in `folder`, or UINT64_MAX if the system does not say. A file system that lives in memory
// has no more than the available memory.
uint64_t available_disk_bytes(const std::filesystem::path& folder);

}  // namespace tovrin
