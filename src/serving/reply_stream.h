#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "serving/request.h"

namespace tovrin {

class PromptTooLong : public Error {
 public:
  using Error::Error;
};

enum class Ending { kStop, kCalls, kLength, kContextFull };

// One request's reply, on its way from the scheduler through the parser. Dropping it cancels the work.
class ReplyStream {
 public:
  struct Update {
    std::vector<ScoredToken> scores;
    std::vector<ReplyPiece> pieces;
  };

  // Puts the request in the queue. Throws Error if it is refused, such as PromptTooLong and QueueFull.
  ReplyStream(const Request& request, const ServedModel& model);

  // Returns once there is something new, or empty after `patience`. Throws the error that ended the reply, if one did.
  Update wait(std::chrono::milliseconds patience);

  // Unlike the rest, safe to call from any thread.
  void cancel() { job_->cancel(); }

  size_t prompt_tokens() const { return prompt_tokens_; }
  bool has_ended() const { return reply_.has_value(); }

  // These two are for a reply that has ended.
  const Reply& reply() const { return *reply_; }
  Ending ending() const;

 private:
  std::optional<ReplyParser> parser_;
  std::shared_ptr<Job> job_;
  size_t prompt_tokens_ = 0;
  size_t max_tokens_;
  bool allows_many_calls_;
  bool has_call_ = false;
  std::optional<Reply> reply_;
};

}  // namespace tovrin
