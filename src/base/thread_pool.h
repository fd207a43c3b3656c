#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace tovrin {

inline constexpr size_t kMaxThreads = 1024;

// Threads claim shrinking runs of a job's items from one counter. A job waits for its items and never for a thread, so
// a slow or descheduled thread costs only what it has claimed. Idle threads spin briefly, then sleep.
class ThreadPool {
 public:
  // The caller counts as one. The others keep to `cpus`, if there are any.
  explicit ThreadPool(size_t threads, const std::vector<size_t>& cpus = {});
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  size_t size() const { return workers_.size() + 1; }

  // Calls `work(item, thread)` for every item below `count`, and rethrows the first exception. `thread` is below
  // size(), and 0 for the caller. One job at a time; allocates nothing.
  template <typename Work>
  void for_each(size_t count, const Work& work) {
    run({count, &work, [](const void* context, size_t begin, size_t end, size_t thread) {
           for (size_t item = begin; item < end; ++item) (*static_cast<const Work*>(context))(item, thread);
         }});
  }

 private:
  struct Job {
    size_t count = 0;
    const void* context = nullptr;
    void (*run)(const void* context, size_t begin, size_t end, size_t thread) = nullptr;
  };

  // Waits for a condition on sequentially consistent atomics. Whoever makes it true calls notify().
  class Signal {
   public:
    template <typename Condition>
    void wait(const Condition& condition);
    void notify();

   private:
    std::atomic<size_t> sleepers_ = 0;
    std::mutex mutex_;
    std::condition_variable wake_;
  };

  void run(const Job& job);
  void claim_items(size_t thread);
  void stop();

  // Read only by a thread that holds unfinished items, which keeps the job from ending and the next from starting.
  Job job_;
  size_t shares_;
  std::exception_ptr error_;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<size_t> unclaimed_ = 0;
  std::atomic<size_t> unfinished_ = 0;
  Signal work_ready_;
  Signal work_done_;
  std::vector<std::thread> workers_;
};

}  // namespace tovrin
