#include "base/machine.h"

#include <numeric>

#include "base/cores.h"
#include "support/support.h"

namespace tovrin::test {
namespace {

using Cpus = std::vector<size_t>;

class Machine : public testing::Test {
 protected:
  void set_cpu(size_t cpu, std::string_view file, const std::string& text) const {
    root.write(fmt::format("sys/devices/system/cpu/cpu{}/{}", cpu, file), text + "\n");
  }

  size_t threads(size_t cpu_count) const {
    std::vector<size_t> cpus(cpu_count);
    std::iota(cpus.begin(), cpus.end(), 0);
    return default_thread_count(cpus, root.path());
  }

  struct Cluster {
    size_t cores;
    std::string_view part;
    int capacity;
    int megahertz;
  };

  // Writes the facts that are not 0 or empty.
  void set_phone(std::initializer_list<Cluster> clusters, std::string_view implementer = "0x41") const {
    std::string cpuinfo;
    size_t cpu = 0;
    for (const auto& [cores, part, capacity, megahertz] : clusters) {
      for (size_t core = 0; core < cores; ++core, ++cpu) {
        if (capacity > 0) set_cpu(cpu, "cpu_capacity", std::to_string(capacity));
        if (megahertz > 0) set_cpu(cpu, "cpufreq/cpuinfo_max_freq", std::to_string(megahertz * 1000));
        if (part.empty()) continue;
        cpuinfo += fmt::format(
            "processor\t: {}\nBogoMIPS\t: 38.40\nCPU implementer\t: {}\nCPU variant\t: 0x1\nCPU part\t: {}\n\n", cpu,
            implementer, part);
      }
    }
    root.write("proc/cpuinfo", cpuinfo);
  }

  void set_snapdragon_8_gen_2() const {
    set_phone({{3, "0xd46", 280, 2016}, {2, "0xd4d", 855, 2803}, {2, "0xd47", 855, 2803}, {1, "0xd4e", 1024, 3187}});
  }

  Cpus kept_to(size_t thread_count, const Cpus& cpus = {0, 1, 2, 3, 4, 5, 6, 7}) const {
    return cpus_for_threads(thread_count, cpus, root.path());
  }

  TemporaryFolder root;
};

TEST_F(Machine, UsesEveryAllowedCpuWhenNothingIsKnown) {
  EXPECT_EQ(threads(6), 6U);
  EXPECT_EQ(threads(0), 1U);
}

TEST_F(Machine, CountsACoreOnceWhateverItsThreads) {
  for (size_t cpu = 0; cpu < 8; ++cpu)
    set_cpu(cpu, "topology/thread_siblings_list", fmt::format("{},{}", cpu % 4, cpu % 4 + 4));
  EXPECT_EQ(threads(8), 4U);
  EXPECT_EQ(default_thread_count(std::vector<size_t>{1, 5, 6}, root.path()), 2U);
}

TEST_F(Machine, LeavesOutLittleCoresUnlessTheyAreAllThereIs) {
  set_snapdragon_8_gen_2();
  EXPECT_EQ(threads(8), 5U);
  EXPECT_EQ(threads(3), 3U);
  EXPECT_EQ(default_thread_count(Cpus{0, 1, 2, 5, 7}, root.path()), 2U);
}

TEST_F(Machine, KeepsThreadsToTheBigCoresIfTheyAreEnough) {
  set_snapdragon_8_gen_2();
  EXPECT_EQ(kept_to(5), (Cpus{3, 4, 5, 6, 7}));
  EXPECT_EQ(kept_to(2, {0, 1, 5, 7}), (Cpus{5, 7}));
  EXPECT_EQ(kept_to(6), Cpus{});
}

TEST_F(Machine, UsesEveryCoreWhenAllAreBig) {
  set_phone({{6, "0x001", 765, 3532}, {2, "0x001", 1024, 4320}}, "0x51");
  EXPECT_EQ(threads(8), 8U);
  EXPECT_EQ(kept_to(4), Cpus{});
  EXPECT_EQ(cpu_name(root.path()), "8 Oryon");
}

TEST_F(Machine, LeavesOutCoresThatAreOffline) {
  set_snapdragon_8_gen_2();
  for (size_t cpu = 1; cpu < 8; ++cpu) set_cpu(cpu, "online", cpu == 4 || cpu == 7 ? "0" : "1");
  EXPECT_EQ(threads(8), 3U);
  EXPECT_EQ(kept_to(3), (Cpus{3, 5, 6}));
}

TEST_F(Machine, WithoutCapacitiesGoesByClocksAndKindsOfCore) {
  set_phone({{4, "0xd05", 0, 2000}, {4, "0xd41", 0, 2400}});
  EXPECT_EQ(kept_to(4), (Cpus{4, 5, 6, 7}));
  set_phone({{4, "0xd81", 0, 2000}, {4, "0xd82", 0, 3250}});
  EXPECT_EQ(threads(8), 8U);
  set_phone({{4, "0xd03", 0, 1800}, {4, "0xd03", 0, 2300}});
  EXPECT_EQ(threads(8), 8U);
  set_phone({{6, "", 0, 1400}, {2, "", 0, 3000}});
  EXPECT_EQ(threads(8), 2U);
}

TEST_F(Machine, IgnoresAFigureThatSomeCoresLack) {
  set_phone({{4, "0xd05", 400, 1800}, {3, "0xd0b", 0, 2400}, {1, "0xd0b", 0, 0}});
  EXPECT_EQ(kept_to(4), (Cpus{4, 5, 6, 7}));
}

TEST_F(Machine, NamesTheCpu) {
  EXPECT_EQ(cpu_name(root.path()), "CPU");
  root.write("proc/cpuinfo", "processor\t: 0\nmodel name\t: AMD EPYC 7B13\n");
  EXPECT_EQ(cpu_name(root.path()), "AMD EPYC 7B13");
  set_snapdragon_8_gen_2();
  EXPECT_EQ(cpu_name(root.path()), "1 Cortex-X3 + 2 Cortex-A710 + 2 Cortex-A715 + 3 Cortex-A510");
  set_phone({{2, "0xfff", 0, 0}});
  EXPECT_EQ(cpu_name(root.path()), "2 ARM core 41fff");
}

TEST_F(Machine, RespectsTheQuotaOfAnyEnclosingGroup) {
  root.write("proc/self/cgroup", "0::/jobs/mine\n");
  root.write("sys/fs/cgroup/jobs/mine/cpu.max", "max 100000\n");
  EXPECT_EQ(threads(64), 64U);
  root.write("sys/fs/cgroup/jobs/cpu.max", "250000 100000\n");
  EXPECT_EQ(threads(64), 3U);
}

TEST_F(Machine, RespectsAVersion1Quota) {
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(threads(64), 64U);
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
  EXPECT_EQ(threads(64), 2U);
}

TEST_F(Machine, MemoryIsTheLeastThatTheSystemAndTheGroupLeave) {
  root.write("proc/meminfo", "MemTotal:  9000 kB\nMemAvailable:    8000 kB\n");
  root.write("sys/fs/cgroup/memory.max", "max\n");
  EXPECT_EQ(available_memory_bytes(root.path()), 8000U * 1024);
  root.write("sys/fs/cgroup/memory.max", "5000000\n");
  root.write("sys/fs/cgroup/memory.stat", "anon 900000\nshmem 100000\nfile 3000000\nanon_thp 7\n");
  EXPECT_EQ(available_memory_bytes(root.path()), 4000000U);
}

TEST_F(Machine, RespectsTheMemoryLimitOfANestedVersion1Group) {
  root.write("proc/meminfo", "MemAvailable: 8000 kB\n");
  root.write("proc/self/cgroup", "5:cpu:/other\n4:memory:/jobs/mine\n0::/\n");
  root.write("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1000\n");
  root.write("sys/fs/cgroup/memory/jobs/memory.limit_in_bytes", "5000000\n");
  root.write("sys/fs/cgroup/memory/jobs/memory.stat", "rss 1\ntotal_rss 2000000\n");
  EXPECT_EQ(available_memory_bytes(root.path()), 3000000U);
}

}  // namespace
}  // namespace tovrin::test
