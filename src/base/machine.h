// What this process may use of the machine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace tovrin {

// AVX2, FMA and F16C, with an operating system that saves their registers.
bool cpu_has_avx2();
bool cpu_has_avx_vnni();
bool cpu_has_avx512_bw();  // F, BW, DQ and VL
bool cpu_has_avx512();     // those and VNNI

// Whether a core reads memory faster in one long stream than in four: true from AMD's Zen 5 on.
bool cpu_prefers_one_stream();

std::string cpu_name();

// The numbers of the logical CPUs in this process's affinity mask.
std::vector<size_t> allowed_cpus();

// The next two read Linux's /proc and /sys below `root`, which tests replace.

// One thread for each physical core among `cpus`, leaving out little cores, within the control group's CPU quota.
size_t default_thread_count(std::span<const size_t> cpus, const std::filesystem::path& root = "/");

// What can be had without swapping, within the control group's limit.
uint64_t available_memory_bytes(const std::filesystem::path& root = "/");

// What may still be written in `folder`, or UINT64_MAX if the system does not say. A file system that lives in memory
// has no more than the available memory.
uint64_t available_disk_bytes(const std::filesystem::path& folder);

}  // namespace tovrin
