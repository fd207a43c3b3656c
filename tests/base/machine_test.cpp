#include "base/machine.h"

#include <numeric>

#include "support/support.h"

namespace tovrin::test {
namespace {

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
  const std::vector<int> capacities{280, 280, 280, 855, 855, 855, 855, 1024};
  for (size_t cpu = 0; cpu < 8; ++cpu) set_cpu(cpu, "cpu_capacity", std::to_string(capacities[cpu]));
  EXPECT_EQ(threads(8), 5U);
  EXPECT_EQ(threads(3), 3U);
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
