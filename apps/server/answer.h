#pragma once

#include <functional>
#include <memory>

#include "server/model_store.h"
#include "server/prompting.h"
#include "server/writer.h"

namespace tovrin::server {

// One reply, on its way from the scheduler through the parser to a writer. Dropping it cancels the work.
class Answer {
 public:
  // Puts the request in the queue. Throws Error if it is refused, before anything has been written.
  Answer(ModelStore::Lease model, const Request& request, std::unique_ptr<Writer> writer);

  // Returns the whole answer. `between` is called whenever the writer may have events, and at least every 20 ms. It
  // may throw. A failure of the model is an HttpError.
  Json run(const std::function<void()>& between);

  Writer& writer() { return *writer_; }
  bool has_failed() const { return has_failed_; }
  bool has_ended() const { return reply_.has_value(); }
  const Reply& reply() const { return *reply_; }  // once it has ended

 private:
  void write(const std::vector<ReplyPiece>& pieces);
  Ending ending() const;

  ModelStore::Lease model_;  // first, since the others point into it
  std::unique_ptr<Writer> writer_;
  std::optional<ReplyParser> parser_;
  std::shared_ptr<Job> job_;
  size_t prompt_tokens_ = 0;
  size_t max_tokens_;
  bool allows_many_calls_;
  bool has_call_ = false;
  bool has_failed_ = false;
  std::optional<Reply> reply_;
};

}  // namespace tovrin::server
