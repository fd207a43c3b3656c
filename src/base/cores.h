// The CPU's cores: what they are, and which are worth running on. Read from Linux's /proc and /sys below `root`, which
// tests replace.
//
// A big core is one that is online, with at least half the capacity of the biggest.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace tovrin {

// "AMD EPYC 7B13", or on ARM "1 Cortex-X3 + 2 Cortex-A710 + 2 Cortex-A715 + 3 Cortex-A510".
std::string cpu_name(const std::filesystem::path& root = "/");

// The numbers of the logical CPUs in this thread's affinity mask.
std::vector<size_t> allowed_cpus();

// Sets this thread's affinity mask, if the system lets it.
void keep_to_cpus(std::span<const size_t> cpus);

// The big ones of `cpus` if they are enough for `threads` and not all, or else nothing. A phone's scheduler would wake
// a thread that has slept on a little core.
std::vector<size_t> cpus_for_threads(size_t threads, std::span<const size_t> cpus,
                                     const std::filesystem::path& root = "/");

// One thread for each physical core among the big ones, within the control group's CPU quota.
size_t default_thread_count(std::span<const size_t> cpus, const std::filesystem::path& root = "/");

}  // namespace tovrin
