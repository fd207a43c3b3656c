#include "base/cores.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <numeric>
#include <set>
#include <thread>

#include "base/machine.h"
#include "base/os.h"
#include "base/system_files.h"

#ifdef __linux__
#include <sched.h>
#endif

namespace tovrin {
namespace {

namespace fs = std::filesystem;

struct ArmCore {
  uint64_t id;  // the implementer, then the part in three hexadecimal digits
  std::string_view name;
  bool in_order = false;
};

constexpr std::array kArmCores = std::to_array<ArmCore>({
    {0x41d03, "Cortex-A53", true},  {0x41d04, "Cortex-A35", true},
    {0x41d05, "Cortex-A55", true},  {0x41d46, "Cortex-A510", true},
    {0x41d80, "Cortex-A520", true}, {0x41d07, "Cortex-A57"},
    {0x41d08, "Cortex-A72"},        {0x41d09, "Cortex-A73"},
    {0x41d0a, "Cortex-A75"},        {0x41d0b, "Cortex-A76"},
    {0x41d0d, "Cortex-A77"},        {0x41d41, "Cortex-A78"},
    {0x41d47, "Cortex-A710"},       {0x41d4d, "Cortex-A715"},
    {0x41d81, "Cortex-A720"},       {0x41d87, "Cortex-A725"},
    {0x41d44, "Cortex-X1"},         {0x41d48, "Cortex-X2"},
    {0x41d4e, "Cortex-X3"},         {0x41d82, "Cortex-X4"},
    {0x41d85, "Cortex-X925"},       {0x41d0c, "Neoverse N1"},
    {0x41d49, "Neoverse N2"},       {0x41d40, "Neoverse V1"},
    {0x41d4f, "Neoverse V2"},       {0x51001, "Oryon"},
    {0x51800, "Kryo Gold"},         {0x51802, "Kryo Gold"},
    {0x51804, "Kryo Gold"},         {0x51801, "Kryo Silver", true},
    {0x51803, "Kryo Silver", true}, {0x51805, "Kryo Silver", true},
});

// By logical CPU. Empty on other processors, such as x86, which names a vendor.
std::map<size_t, ArmCore> read_arm_cores(const fs::path& root) {
  std::map<size_t, ArmCore> cores;
  std::ifstream stream(root / "proc/cpuinfo");
  size_t cpu = 0;
  uint64_t implementer = 0;
  for (std::string line; std::getline(stream, line) && !line.starts_with("vendor_id");) {
    const auto after = [&](char mark, int base) {
      return leading_number(line.substr(line.find(mark) + 1), base).value_or(0);
    };
    if (line.starts_with("processor")) cpu = after(':', 10);
    if (line.starts_with("CPU implementer")) implementer = after('x', 16);
    if (line.starts_with("CPU part")) {
      const uint64_t id = implementer << 12 | after('x', 16);
      const auto known = std::ranges::find(kArmCores, id, &ArmCore::id);
      cores[cpu] = known != kArmCores.end() ? *known : ArmCore{id};
    }
  }
  return cores;
}

fs::path cpu_folder(const fs::path& root, size_t cpu) {
  return root / fmt::format("sys/devices/system/cpu/cpu{}", cpu);
}

// Of those that are online, in any unit, or all the same if the system does not say. Without the scheduler's figures,
// clocks stand in. A little core's is not much lower, but it does about a third as much in a cycle.
std::map<size_t, uint64_t> cpu_capacities(std::span<const size_t> cpus, const fs::path& root) {
  const auto read_all = [&](const char* file) {
    std::map<size_t, uint64_t> figures;
    for (const size_t cpu : cpus) {
      const fs::path folder = cpu_folder(root, cpu);
      if (read_number(folder / "online") != 0) figures[cpu] = read_number(folder / file).value_or(0);
    }
    return figures;
  };
  const auto is_unknown = [](const auto& figure) { return figure.second == 0; };

  std::map<size_t, uint64_t> capacities = read_all("cpu_capacity");
  if (std::ranges::none_of(capacities, is_unknown)) return capacities;
  capacities = read_all("cpufreq/cpuinfo_max_freq");
  const bool has_clocks = std::ranges::none_of(capacities, is_unknown);
  std::map<size_t, ArmCore> cores = read_arm_cores(root);
  for (auto& [cpu, capacity] : capacities) capacity = (has_clocks ? capacity : 1) * (cores[cpu].in_order ? 1 : 3);
  return capacities;
}

std::vector<size_t> big_cpus(std::span<const size_t> cpus, const fs::path& root) {
  const std::map<size_t, uint64_t> capacities = cpu_capacities(cpus, root);
  uint64_t greatest = 0;
  for (const auto& [cpu, capacity] : capacities) greatest = std::max(greatest, capacity);
  std::vector<size_t> big;
  for (const auto& [cpu, capacity] : capacities) {
    if (2 * capacity >= greatest) big.push_back(cpu);
  }
  return big;
}

}  // namespace

std::string cpu_name(const fs::path& root) {
  std::vector<std::pair<std::string, size_t>> counts;  // phones number their biggest cores last
  for (const auto& [cpu, core] : read_arm_cores(root)) {
    const std::string name = core.name.empty() ? fmt::format("ARM core {:x}", core.id) : std::string(core.name);
    auto count = std::ranges::find_if(counts, [&](const auto& each) { return each.first == name; });
    if (count == counts.end()) count = counts.emplace(counts.begin(), name, 0);
    ++count->second;
  }
  std::string text;
  for (const auto& [name, count] : counts) text += fmt::format("{}{} {}", text.empty() ? "" : " + ", count, name);
  if (text.empty()) text = find_line(root / "proc/cpuinfo", "model name\t: ");
  return text.empty() ? os::cpu_name() : text;
}

std::vector<size_t> allowed_cpus() {
  std::vector<size_t> cpus;
#ifdef __linux__
  cpu_set_t mask;
  if (::sched_getaffinity(0, sizeof mask, &mask) == 0) {
    for (size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
    }
    return cpus;
  }
#endif
  cpus.resize(std::thread::hardware_concurrency());
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

void keep_to_cpus([[maybe_unused]] std::span<const size_t> cpus) {
#ifdef __linux__
  cpu_set_t mask;
  CPU_ZERO(&mask);
  for (const size_t cpu : cpus) CPU_SET(cpu, &mask);
  ::sched_setaffinity(0, sizeof mask, &mask);
#endif
}

std::vector<size_t> cpus_for_threads(size_t threads, std::span<const size_t> cpus, const fs::path& root) {
  std::vector<size_t> big = big_cpus(cpus, root);
  if (big.size() < threads || big.size() == cpus.size()) big.clear();
  return big;
}

size_t default_thread_count(std::span<const size_t> cpus, const fs::path& root) {
  std::set<uint64_t> cores;  // by each one's first logical CPU
  for (const size_t cpu : big_cpus(cpus, root)) {
    cores.insert(
        read_number(cpu_folder(root, cpu) / "topology/thread_siblings_list").value_or(os::first_cpu_of_core(cpu)));
  }
  return std::max<size_t>(1, std::min(cores.size(), cpu_quota(root)));
}

}  // namespace tovrin
