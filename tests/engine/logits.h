// Loading models and comparing their logits.
#pragma once

#include <algorithm>
#include <cmath>

#include "engine/session.h"

namespace tovrin::test {

using Logits = std::vector<float>;

inline std::shared_ptr<Model> load(const Checkpoint& checkpoint, ModelOptions options = {}) {
  options.outputs = options.batch;
  return std::make_shared<Model>(checkpoint, options);
}

inline Logits copy(std::span<const float> logits) { return {logits.begin(), logits.end()}; }

inline Logits all_logits(const std::shared_ptr<Model>& model, std::span<const Token> tokens) {
  Session session(model);
  Logits logits;
  while (!tokens.empty()) {
    const size_t count = std::min(tokens.size(), model->plan().limits.batch);
    const Chunk chunk{&session, tokens.first(count), count};
    std::ranges::copy(model->step({&chunk, 1}), std::back_inserter(logits));
    session.commit(count);
    tokens = tokens.subspan(count);
  }
  return logits;
}

inline bool same_bits(const Logits& a, const Logits& b) {
  return std::ranges::equal(std::as_bytes(std::span(a)), std::as_bytes(std::span(b)));
}

inline Logits cold_logits(const Checkpoint& checkpoint, std::span<const Token> tokens) {
  return copy(Session(load(checkpoint)).feed(tokens));
}

inline double relative_error(const Logits& actual, const Logits& expected) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(actual.at(i) - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(error / size);
}

}  // namespace tovrin::test
