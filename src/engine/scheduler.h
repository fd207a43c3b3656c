#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/error.h"
#include "engine/job.h"
#include "engine/session_pool.h"

namespace tovrin {

class QueueFull : public Error {
 public:
  using Error::Error;
};

// Plans for `options.sequences` replies at a time, or for as many up to 8 as fit if that is 0. Each may grow to the
// whole context, and they share as much state as there is room for. Makes room for speculation too.
PlannedModel plan_for_many(const Checkpoint& checkpoint, ModelOptions options);

// Runs many replies on one model, on a thread of its own. Each step takes a token of every reply and a piece of the
// oldest prompts. Requests start from whatever state has their prefix. Those that find no state free wait, and if the
// running ones outgrow it, the newest gives way and is computed again later. Steps go on between the layers of an
// image's encoding.
class Scheduler {
 public:
  struct Statistics {
    size_t waiting = 0;
    size_t running = 0;
    double state_in_use = 0;  // as a share, with what is only kept for reuse
    uint64_t steps = 0;       // these count from the start
    uint64_t reused_tokens = 0;
    uint64_t processed_tokens = 0;
    uint64_t generated_tokens = 0;
    uint64_t drafted_tokens = 0;
    uint64_t accepted_tokens = 0;  // of those
    uint64_t preemptions = 0;
    double busy_seconds = 0;
  };

  Scheduler(std::shared_ptr<Model> model, std::shared_ptr<const TextAssets> assets, size_t most_waiting = 256);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();  // cancels what is left

  // These are safe to call from any thread.

  // Throws Error for a bad prompt or setting, and QueueFull. Dropping the job cancels it.
  std::shared_ptr<Job> submit(Prompt prompt, const GenerationSettings& settings);

  // Once the running replies have ended, runs `work` on the caller's thread with an empty session that may use all the
  // state. New replies wait for it. `progress` is told while it waits, so that it can cancel.
  void lend_session(const std::function<void(Session&)>& work, const Progress& progress = {});

  Statistics statistics() const;
  size_t context() const { return limits_.context; }

 private:
  struct Task;

  void work();
  bool take_turn();
  void encode_next_image();
  void publish_statistics();
  bool take_arrivals();
  void drop_cancelled();
  bool is_worth_a_wait(const Task& task);
  void admit();
  void fill_step();
  bool make_room();
  void give_way();
  void run_step();
  void take_logits(Task& task, const Chunk& chunk, std::span<const float> logits);
  void retire_finished();
  void blame(const std::exception_ptr& error);

  const std::shared_ptr<Model> model_;
  const std::shared_ptr<const TextAssets> assets_;
  const StepLimits limits_;
  const size_t vocabulary_size_;
  const size_t most_waiting_;

  // The scheduler's thread alone uses these, or a borrower while it rests.
  SessionPool sessions_;
  std::deque<std::unique_ptr<Task>> waiting_;
  std::vector<std::unique_ptr<Task>> running_;  // oldest first
  std::vector<Chunk> chunks_;
  std::vector<Task*> stepping_;  // for each chunk
  double seconds_a_prompt_token_ = 0;
  Statistics counts_;

  mutable std::mutex mutex_;
  std::condition_variable woken_;
  std::vector<std::unique_ptr<Task>> arrivals_;
  Statistics published_;
  std::atomic<size_t> borrowers_ = 0;  // with those that wait
  bool is_resting_ = false;
  bool is_lent_ = false;
  std::atomic<bool> is_closing_ = false;
  std::thread thread_;
};

}  // namespace tovrin
