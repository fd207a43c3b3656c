#include "engine/session_pool.h"

#include <algorithm>
#include <tuple>

#include "base/error.h"

namespace tovrin {

SessionPool::SessionPool(const std::shared_ptr<Model>& model) {
  while (entries_.size() < model->plan().limits.sequences) entries_.emplace_back(model);
}

bool SessionPool::has_idle() const { return std::ranges::any_of(entries_, &Entry::is_idle); }

size_t SessionPool::available(std::span<const Token> prompt) const {
  size_t most = 0;
  for (const Entry& entry : entries_) {
    most = std::max(most, entry.is_idle ? entry.session.reusable(prompt) : entry.session.forkable(prompt));
  }
  return most;
}

size_t SessionPool::longest_common_prefix(std::span<const Token> prompt) const {
  size_t most = 0;
  for (const Entry& entry : entries_) most = std::max(most, common_prefix(entry.session.tokens(), prompt));
  return most;
}

// A session is taken for its own prefix only if little of it would be lost, or if no other could share that prefix. So
// a new chat does not displace a long one that has the same system message.
Session& SessionPool::take(std::span<const Token> prompt) {
  const auto forkable = [&](const Entry& entry) { return entry.session.forkable(prompt); };
  const Entry& source = *std::ranges::max_element(entries_, {}, forkable);
  const size_t shared = forkable(source);
  const auto merit = [&](const Entry& entry) {
    const size_t own = entry.is_idle ? entry.session.reusable(prompt) : 0;
    const size_t lost = entry.session.tokens().size() - common_prefix(entry.session.tokens(), prompt);
    const bool is_worth_it = own >= shared && (own > lost || own > shared + kPageTokens);
    return std::tuple(entry.is_idle, is_worth_it ? own : 0, entry.session.tokens().empty(), ~entry.idle_since);
  };
  Entry& chosen = *std::ranges::max_element(entries_, {}, merit);
  TOVRIN_ASSERT(chosen.is_idle);
  chosen.is_idle = false;
  if (shared > chosen.session.reusable(prompt)) {
    chosen.session.fork_from(source.session, shared);
  } else {
    chosen.session.reuse_prefix(prompt);
  }
  return chosen.session;
}

void SessionPool::give_back(Session& session) {
  Entry& entry = *std::ranges::find(entries_, &session, [](Entry& each) { return &each.session; });
  entry.is_idle = true;
  entry.idle_since = ++returns_;
  session.rewind(session.tokens().size());  // which frees what a step that never ended had reserved
}

bool SessionPool::forget_oldest() {
  const auto age = [](const Entry& entry) {
    return std::pair(entry.is_idle && !entry.session.tokens().empty(), ~entry.idle_since);
  };
  Entry& oldest = *std::ranges::max_element(entries_, {}, age);
  if (!age(oldest).first) return false;
  oldest.session.rewind(0);
  return true;
}

}  // namespace tovrin
