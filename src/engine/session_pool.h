#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>

#include "engine/session.h"

namespace tovrin {

// All the sessions that a model was planned for. One that is not in use keeps its tokens for a later prompt.
class SessionPool {
 public:
  explicit SessionPool(const std::shared_ptr<Model>& model);

  bool has_idle() const;

  // The most tokens of `prompt` that take() would find.
  size_t available(std::span<const Token> prompt) const;

  // An idle session that holds as long a prefix of `prompt` as any does: its own, or one shared with another.
  Session& take(std::span<const Token> prompt);
  void give_back(Session& session);

  // The most tokens that `prompt` starts with in common with a session, whether or not their state is still there.
  size_t longest_common_prefix(std::span<const Token> prompt) const;

  // Empties the idle session that has been so the longest. False if all are empty.
  bool forget_oldest();

 private:
  struct Entry {
    explicit Entry(const std::shared_ptr<Model>& model) : session(model) {}

    Session session;
    bool is_idle = true;
    uint64_t idle_since = 0;
  };

  std::deque<Entry> entries_;
  uint64_t returns_ = 0;
};

}  // namespace tovrin
