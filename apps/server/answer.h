#pragma once

#include <functional>
#include <memory>

#include "server/model_store.h"
#include "server/writer.h"

namespace tovrin::server {

// One reply, on its way to a writer. Dropping it cancels the work.
class Answer {
 public:
  // Puts the request in the queue. Throws Error if it is refused, before anything has been written.
  Answer(ModelStore::Lease model, const Request& request, std::unique_ptr<Writer> writer);

  // Returns the whole answer. `between` is called whenever the writer may have events, and at least every 20 ms. It
  // may throw. A failure of the model is an HttpError.
  Json run(const std::function<void()>& between);

  Writer& writer() { return *writer_; }
  bool has_failed() const { return has_failed_; }
  bool has_ended() const { return stream_.has_ended(); }
  const Reply& reply() const { return stream_.reply(); }

 private:
  ModelStore::Lease model_;  // first, since the others point into it
  std::unique_ptr<Writer> writer_;
  ReplyStream stream_;
  bool has_failed_ = false;
};

}  // namespace tovrin::server
