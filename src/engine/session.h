#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/model.h"
#include "state/sequence.h"

namespace tovrin {

// One sequence of tokens and its attention state. Keeps its model alive.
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

  // Keeps the first `count` tokens of this session's chunk in the last step.
  void commit(size_t count);

  // Goes back to the latest position, at most `position`, that the state can return to, and returns it.
  size_t rewind(size_t position);

  // Rewinds to the longest usable prefix of `prompt` that leaves a token to feed, and returns its length.
  size_t reuse_prefix(std::span<const Token> prompt);

  // Makes sure that a later rewind can return to the position `ahead` tokens from now. The oldest snapshots give way.
  void snapshot(size_t ahead = 0);

 private:
  friend class Model;

  void check_room(size_t count) const;

  std::shared_ptr<Model> model_;
  Sequence sequence_;
  std::vector<Token> tokens_;
  std::vector<Token> tentative_;
};

}  // namespace tovrin
