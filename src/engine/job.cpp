#include "engine/job.h"

#include <utility>

namespace tovrin {

Job::Update Job::wait(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  const auto has_news = [&] { return !unread_.text.empty() || !unread_.scores.empty() || unread_.reply; };
  changed_.wait_for(lock, patience, [&] { return has_news() || error_; });
  if (!has_news() && error_) std::rethrow_exception(error_);
  return std::exchange(unread_, {});
}

void Job::publish(Update update) {
  if (update.text.empty() && update.scores.empty() && !update.reply) return;
  const std::scoped_lock lock(mutex_);
  unread_.text += update.text;
  unread_.scores.insert(unread_.scores.end(), update.scores.begin(), update.scores.end());
  if (update.reply) unread_.reply = std::move(update.reply);
  changed_.notify_all();
}

void Job::fail(std::exception_ptr error) {
  const std::scoped_lock lock(mutex_);
  error_ = std::move(error);
  changed_.notify_all();
}

}  // namespace tovrin
