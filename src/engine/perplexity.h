// How well a model predicts a text, by llama-perplexity's method, and how far it is from another model.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/progress.h"
#include "base/thread_pool.h"
#include "engine/model.h"

namespace tovrin {

// Of one token of the text, in nats. The last three compare with the base model, and are 0 without one.
struct TokenScore {
  float loss = 0;  // -ln p(token)
  float base_loss = 0;
  float divergence = 0;  // KL(base || model), over the whole vocabulary
  bool same_top = false;
};

// The text is cut into whole chunks, which start from an empty context and with `bos` in place of their first token.
struct Chunking {
  size_t length = 512;  // at least 3
  std::optional<Token> bos;

  // The first half of a chunk is only context: scoring starts with the token after this position.
  size_t first_predictor() const { return length / 2; }
  size_t scored() const { return length - 1 - first_predictor(); }
};

// `base` may be null, or else has the same vocabulary. Both have room for a chunk. They take turns, so that only one
// step's logits are held.
std::vector<TokenScore> score_text(const std::shared_ptr<Model>& model, const std::shared_ptr<Model>& base,
                                   std::span<const Token> tokens, const Chunking& chunking, ThreadPool& pool,
                                   const Progress& progress = {});

}  // namespace tovrin
