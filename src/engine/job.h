#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/generation.h"

namespace tovrin {

// A reply on its way from the scheduler's thread to a reader's. The writer never waits for the reader.
class Job {
 public:
  // What has come since the last one.
  struct Update {
    std::string text;                 // whole characters, never taken back
    std::vector<ScoredToken> scores;  // if the settings ask for them
    std::optional<Reply> reply;       // in the last update, with all the text and scores
  };

  // Returns once there is something new, or empty after `patience`. Throws the error that ended the job, if one did.
  Update wait(std::chrono::milliseconds patience);

  // Its work stops within a step, whether it is waiting, reading its prompt or replying. Does nothing once it has
  // ended.
  void cancel() { is_cancelled_ = true; }
  bool is_cancelled() const { return is_cancelled_; }

 private:
  friend class Scheduler;

  void publish(Update update);
  void fail(std::exception_ptr error);

  std::atomic<bool> is_cancelled_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  Update unread_;
  std::exception_ptr error_;
};

}  // namespace tovrin
