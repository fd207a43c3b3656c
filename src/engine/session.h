#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/model.h"
#include "state/sequence.h"

namespace tovrin {

// The number of tokens that both start with.
size_t common_prefix(std::span<const Token> a, std::span<const Token> b);

// One sequence of tokens and its state. Keeps its model alive.
class Session {
 public:
  explicit Session(std::shared_ptr<Model> model);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  Model& model() const { return *model_; }
  std::span<const Token> tokens() const { return tokens_; }

  // Appends tokens, in steps of the planned batch, and returns the logits after the last one. Refuses to pass the
  // context. If `progress` cancels, the steps done so far are kept.
  std::span<const float> feed(std::span<const Token> tokens, const Progress& progress = {});

  // Keeps the first `count` tokens of this session's chunk in the last step. Recurrent state cannot be cut short, so
  // if that is only a part, the session's next step runs those tokens again.
  void commit(size_t count);

  // Goes back to the latest position, at most `position`, that the state can return to, and returns it.
  size_t rewind(size_t position);

  // Rewinds to the longest usable prefix of `prompt` that leaves a token to feed, and returns its length.
  size_t reuse_prefix(std::span<const Token> prompt);

  // The length that reuse_prefix() would return, and the length that another session could take with fork_from().
  size_t reusable(std::span<const Token> prompt) const;
  size_t forkable(std::span<const Token> prompt) const;

  // Starts anew from the first `length` tokens of `source`, and shares their state. Neither can disturb the other.
  void fork_from(const Session& source, size_t length);

  // Pages of attention state without a window that so many more tokens would take.
  size_t pages_for(size_t count) const;

  // Makes sure that a later rewind can return to the position `ahead` tokens from now. Past the planned number,
  // older snapshots are thinned.
  void snapshot(size_t ahead = 0);

 private:
  friend class Model;

  void check_room(size_t count) const;
  void release_images();
  size_t usable_prefix(std::span<const Token> prompt) const;

  std::shared_ptr<Model> model_;
  Sequence sequence_;
  std::vector<Token> tokens_;  // may run ahead of `sequence_`: see Model::catch_up
  std::vector<Token> tentative_;
  Images images_;  // among the tokens, which may have to be run again
  size_t failures_seen_ = model_->failures_;
};

// A GPU makes its pipelines for a size of step when it first meets one, which takes as long as dozens of steps. This
// runs the small sizes ahead, for up to two seconds, on a model that has no session yet. Returns the model.
std::shared_ptr<Model> warmed_up(std::shared_ptr<Model> model);

}  // namespace tovrin
