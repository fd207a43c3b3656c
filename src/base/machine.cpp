#include "base/machine.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "base/arithmetic.h"
#include "base/os.h"
#include "base/system_files.h"

#ifdef __linux__
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/vfs.h>
#endif
#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace tovrin {
namespace {

namespace fs = std::filesystem;

// Our control group and its ancestors, each of which may set a limit: those of a version 1 controller, or of version 2.
std::vector<fs::path> control_groups(const fs::path& root, std::string_view controller = "") {
  std::vector<fs::path> groups{root / "sys/fs/cgroup" / controller};
  const std::string marker = fmt::format(":{}:/", controller);
  std::ifstream stream(root / "proc/self/cgroup");
  for (std::string line; std::getline(stream, line);) {  // "ID:CONTROLLER:/PATH"
    const size_t at = line.find(marker);
    if (at == std::string::npos || at != line.find(':')) continue;
    for (const fs::path& part : fs::path(line.substr(at + marker.size()))) groups.push_back(groups.back() / part);
  }
  return groups;
}

// Bits of the kernel's AT_HWCAP and AT_HWCAP2, which hold for every core. Older C libraries do not name them.
bool has_arm_capability([[maybe_unused]] int word, [[maybe_unused]] int bit) {
#if defined(__aarch64__) && defined(__linux__)
  return (::getauxval(word == 1 ? AT_HWCAP : AT_HWCAP2) >> bit & 1) != 0;
#else
  return false;
#endif
}

}  // namespace

bool cpu_has_avx2() {
#ifdef __x86_64__
  unsigned a = 0, b = 0, c = 0, d = 0;
  const bool has_f16c = __get_cpuid(1, &a, &b, &c, &d) != 0 && (c & bit_F16C) != 0;
  return has_f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");  // these consult XGETBV
#else
  return false;
#endif
}

bool cpu_has_avx_vnni() {
#ifdef __x86_64__
  unsigned a = 0, b = 0, c = 0, d = 0;
  return cpu_has_avx2() && __get_cpuid_count(7, 1, &a, &b, &c, &d) != 0 && (a & bit_AVXVNNI) != 0;
#else
  return false;
#endif
}

bool cpu_is_zen5_or_later() {
#ifdef __x86_64__
  constexpr unsigned kZen5Family = 0x1a;
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __builtin_cpu_is("amd") && __get_cpuid(1, &a, &b, &c, &d) != 0 &&
         (a >> 8 & 0xf) + (a >> 20 & 0xff) >= kZen5Family;
#else
  return false;
#endif
}

bool cpu_has_avx512_bw() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
#else
  return false;
#endif
}

bool cpu_has_avx512() {
#ifdef __x86_64__
  return cpu_has_avx512_bw() && __builtin_cpu_supports("avx512vnni");
#else
  return false;
#endif
}

bool cpu_has_neon() {
#ifdef __aarch64__
  return true;
#else
  return false;
#endif
}

bool cpu_has_dotprod() { return has_arm_capability(1, 20); }  // HWCAP_ASIMDDP
bool cpu_has_i8mm() { return has_arm_capability(2, 13); }     // HWCAP2_I8MM

size_t cpu_quota(const fs::path& root) {
  size_t cpus = SIZE_MAX;
  const auto limit = [&](std::optional<uint64_t> quota, std::optional<uint64_t> period) {
    if (quota && period.value_or(0) > 0) cpus = std::min(cpus, ceil_div(*quota, *period));
  };
  for (const fs::path& group : control_groups(root)) {
    const std::string line = find_line(group / "cpu.max");  // "QUOTA PERIOD" or "max PERIOD"
    limit(leading_number(line), leading_number(line.substr(line.find(' ') + 1)));
  }
  const fs::path version1 = root / "sys/fs/cgroup/cpu";
  limit(read_number(version1 / "cpu.cfs_quota_us"), read_number(version1 / "cpu.cfs_period_us"));
  return cpus;
}

uint64_t available_memory_bytes(const fs::path& root) {
  const std::optional<uint64_t> kibibytes = read_number(root / "proc/meminfo", "MemAvailable:");
  uint64_t bytes = kibibytes ? *kibibytes * 1024 : os::memory_bytes();

  // A group's file cache gives way under pressure, so only its anonymous and shared memory counts as used.
  const auto limit = [&](const fs::path& group, const char* limit_file, const char* anonymous, const char* shared) {
    if (const auto most = read_number(group / limit_file)) {
      const auto used = [&](const char* key) { return read_number(group / "memory.stat", key).value_or(0); };
      bytes = std::min(bytes, *most - std::min(*most, used(anonymous) + used(shared)));
    }
  };
  for (const fs::path& group : control_groups(root)) limit(group, "memory.max", "anon ", "shmem ");
  for (const fs::path& group : control_groups(root, "memory")) {
    limit(group, "memory.limit_in_bytes", "total_rss ", "total_shmem ");
  }
  return bytes;
}

uint64_t available_disk_bytes(const fs::path& folder) {
  std::error_code error;
  const fs::space_info space = fs::space(folder, error);
  const uint64_t bytes = error || space.capacity == 0 ? UINT64_MAX : space.available;
#ifdef __linux__
  struct statfs system{};
  if (::statfs(folder.c_str(), &system) == 0 && (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC)) {
    return std::min(bytes, available_memory_bytes());
  }
#endif
  return bytes;
}

}  // namespace tovrin
