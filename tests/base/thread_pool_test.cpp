#include "base/thread_pool.h"

#include <sched.h>

#include <chrono>

#include "base/cores.h"
#include "support/support.h"

namespace tovrin::test {
namespace {

// Plain integers, so that ThreadSanitizer checks that each job's writes are published to the next.
void expect_every_item_once(ThreadPool& pool, int jobs) {
  std::vector<int> visits(67);
  std::vector<int> expected(67);
  std::vector<size_t> by_thread(pool.size());
  for (int job = 0; job < jobs; ++job) {
    const size_t count = static_cast<size_t>(job * 7) % (visits.size() + 1);
    pool.for_each(count, [&](size_t item, size_t thread) {
      ++visits.at(item);
      ++by_thread.at(thread);
    });
    for (size_t item = 0; item < count; ++item) ++expected[item];
    ASSERT_EQ(visits, expected);
  }
}

TEST(ThreadPool, RunsEveryItemOnce) {
  for (size_t threads = 1; threads <= 7; ++threads) {
    ThreadPool pool(threads);
    expect_every_item_once(pool, 3000);
  }
}

TEST(ThreadPool, WakesSleepingThreads) {
  ThreadPool pool(3);
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    std::atomic<int> arrived = 0;
    pool.for_each(3, [&](size_t, size_t thread) {  // ends only if three threads are in it at once
      for (++arrived; arrived < 3;) std::this_thread::yield();
      if (thread != 0) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    });
    EXPECT_EQ(arrived, 3);
  }
}

TEST(ThreadPool, PassesOnAnErrorAndCarriesOn) {
  ThreadPool pool(4);
  const auto work = [](size_t item, size_t) {
    if (item % 10 == 9) fail("bad item");
  };
  EXPECT_EQ(error_of([&] { pool.for_each(100, work); }), "bad item");
  expect_every_item_once(pool, 100);
}

TEST(ThreadPool, AStalledThreadHoldsUpOnlyItsFirstClaim) {
  constexpr size_t kItems = 400;
  ThreadPool pool(2);
  std::atomic<size_t> by_caller = 0;
  std::atomic<size_t> by_worker = 0;
  pool.for_each(kItems, [&](size_t item, size_t thread) {
    ++(thread == 0 ? by_caller : by_worker);
    const auto is_over = [&] { return thread == 0 ? by_worker > 0 : by_caller >= kItems * 3 / 4; };
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    while (!is_over() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    if (!is_over()) fail("item {} waited in vain", item);
  });
  EXPECT_EQ(by_caller + by_worker, kItems);
}

#ifdef __linux__
TEST(ThreadPool, KeepsItsOwnThreadsToTheCpusGiven) {
  const std::vector<size_t> all = allowed_cpus();
  ThreadPool pool(2, {all.back()});
  std::vector<std::vector<size_t>> masks(2);
  std::atomic<int> arrived = 0;
  pool.for_each(2, [&](size_t, size_t thread) {
    masks[thread] = allowed_cpus();
    for (++arrived; arrived < 2;) std::this_thread::yield();
  });
  EXPECT_EQ(masks, (std::vector<std::vector<size_t>>{all, {all.back()}}));
}

TEST(ThreadPool, EightThreadsShareOneCore) {
  std::thread([] {  // its threads inherit its mask
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(allowed_cpus().at(0), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(default_thread_count(allowed_cpus()), 1U);
    ThreadPool pool(8);
    expect_every_item_once(pool, 20000);
  })
      .join();
}
#endif

}  // namespace
}  // namespace tovrin::test
