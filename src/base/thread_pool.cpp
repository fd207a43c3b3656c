#include "base/thread_pool.h"

#include <chrono>
#include <system_error>
#include <utility>

#include "base/arithmetic.h"
#include "base/cores.h"

namespace tovrin {
namespace {

// Spinning bridges the gap between two ops, and yielding the gap between two steps.
constexpr int kSpins = 512;
constexpr std::chrono::microseconds kYieldTime{1000};

// A claim takes this fraction of a thread's fair share of what is left: long runs stream well, short ones end together.
// No thread holds up a job unless it is that many times slower than the mean, and a phone's cores differ more.
#ifdef __aarch64__
constexpr size_t kClaimsPerShare = 4;
#else
constexpr size_t kClaimsPerShare = 2;
#endif

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // `yield` takes no time on a core with one thread
#endif
}

}  // namespace

template <typename Condition>
void ThreadPool::Signal::wait(const Condition& condition) {
  for (int spin = 0; spin < kSpins; ++spin) {
    if (condition()) return;
    relax();
  }
  const auto deadline = std::chrono::steady_clock::now() + kYieldTime;
  while (std::chrono::steady_clock::now() < deadline) {
    if (condition()) return;
    std::this_thread::yield();
  }
  std::unique_lock lock(mutex_);
  ++sleepers_;
  wake_.wait(lock, condition);
  --sleepers_;
}

void ThreadPool::Signal::notify() {
  if (sleepers_ == 0) return;
  const std::scoped_lock lock(mutex_);
  wake_.notify_all();
}

ThreadPool::ThreadPool(size_t threads, const std::vector<size_t>& cpus) : shares_(threads * kClaimsPerShare) {
  TOVRIN_ASSERT(threads >= 1 && threads <= kMaxThreads);
  workers_.reserve(threads - 1);
  try {
    for (size_t thread = 1; thread < threads; ++thread) {
      workers_.emplace_back([this, thread, cpus] {
        if (!cpus.empty()) keep_to_cpus(cpus);
        while (!stopping_) {
          claim_items(thread);
          work_ready_.wait([this] { return unclaimed_ > 0 || stopping_; });
        }
      });
    }
  } catch (const std::exception& error) {
    stop();
    fail("cannot start {} threads ({}): the system is short of memory or of threads. Use a smaller -t", threads,
         error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  work_ready_.notify();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(const Job& job) {
  if (job.count <= 1 || workers_.empty()) {
    job.run(job.context, 0, job.count, 0);
    return;
  }
  job_ = job;
  unfinished_ = job.count;
  unclaimed_ = job.count;
  work_ready_.notify();
  claim_items(0);
  work_done_.wait([this] { return unfinished_ == 0; });
  if (failed_) {
    failed_ = false;
    std::rethrow_exception(std::exchange(error_, nullptr));
  }
}

void ThreadPool::claim_items(size_t thread) {
  for (size_t left = unclaimed_; left > 0;) {
    const size_t count = ceil_div(left, shares_);
    if (!unclaimed_.compare_exchange_weak(left, left - count)) continue;
    const size_t begin = job_.count - left;
    try {
      if (!failed_) job_.run(job_.context, begin, begin + count, thread);
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
    if (unfinished_.fetch_sub(count) == count) work_done_.notify();
    left = unclaimed_;
  }
}

}  // namespace tovrin
