#include "engine/perplexity.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "engine/session.h"

namespace tovrin {
namespace {

// A row of logits as probabilities.
class Softmax {
 public:
  explicit Softmax(std::span<const float> logits)
      : logits_(logits), top_(static_cast<size_t>(std::ranges::max_element(logits) - logits.begin())) {
    for (size_t token = 0; token < logits.size(); ++token) total_ += share(token);
  }

  size_t top() const { return top_; }
  float loss(Token token) const { return static_cast<float>(std::log(total_) - below_top(static_cast<size_t>(token))); }

  // KL(this || other)
  float divergence_of(const Softmax& other) const {
    double sum = 0;
    for (size_t token = 0; token < logits_.size(); ++token)
      sum += share(token) * (below_top(token) - other.below_top(token));
    return static_cast<float>(std::max(sum / total_ + std::log(other.total_ / total_), 0.0));
  }

 private:
  double below_top(size_t token) const { return double{logits_[token]} - logits_[top_]; }
  double share(size_t token) const { return std::exp(logits_[token] - logits_[top_]); }

  std::span<const float> logits_;
  size_t top_;
  double total_ = 0;
};

TokenScore score_token(Token token, std::span<const float> logits, std::span<const float> base_logits) {
  const Softmax ours(logits);
  if (base_logits.empty()) return {.loss = ours.loss(token)};
  const Softmax base(base_logits);
  return {ours.loss(token), base.loss(token), base.divergence_of(ours), ours.top() == base.top()};
}

std::span<const float> step_and_commit(Session& session, std::span<const Token> tokens, size_t outputs,
                                       const Progress& progress) {
  const Chunk chunk{&session, tokens, outputs};
  const std::span<const float> logits = session.model().step({&chunk, 1}, progress);
  session.commit(tokens.size());
  return logits;
}

}  // namespace

std::vector<TokenScore> score_text(const std::shared_ptr<Model>& model, const std::shared_ptr<Model>& base,
                                   std::span<const Token> tokens, const Chunking& chunking, ThreadPool& pool,
                                   const Progress& progress) {
  const size_t vocabulary = model->vocabulary_size();
  TOVRIN_ASSERT(chunking.length >= 3 && (!base || base->vocabulary_size() == vocabulary));
  tokens = tokens.first(tokens.size() - tokens.size() % chunking.length);
  for (const Token token : tokens) {
    if (static_cast<size_t>(token) >= vocabulary)
      fail("the text has token {}, but the model has weights for only {}", token, vocabulary);
  }

  std::vector<TokenScore> scores;
  for (size_t start = 0; start < tokens.size(); start += chunking.length) {
    std::vector<Token> chunk(&tokens[start], &tokens[start] + chunking.length);
    chunk.front() = chunking.bos.value_or(chunk.front());
    Session session(model);
    std::optional<Session> base_session;
    if (base) base_session.emplace(base);

    // The last token predicts nothing, and so is not fed.
    for (size_t begin = 0, end = 0; begin + 1 < chunk.size(); begin = end) {
      const size_t first_output = std::max(begin, chunking.first_predictor());
      end = chunk.size() - 1;
      for (const Model* const runner : {model.get(), base.get()}) {
        if (runner != nullptr)
          end = std::min({end, begin + runner->plan().limits.batch, first_output + runner->plan().limits.outputs});
      }
      const size_t outputs = end - std::min(first_output, end);
      const std::span<const Token> fed = std::span(chunk).subspan(begin, end - begin);
      const Progress between_layers = [&](std::string_view, uint64_t, uint64_t) {
        if (progress) progress("scoring", start + begin, tokens.size());
      };
      const std::span<const float> logits = step_and_commit(session, fed, outputs, between_layers);
      const auto base_logits =
          base ? step_and_commit(*base_session, fed, outputs, between_layers) : std::span<const float>();

      const size_t scored = scores.size();
      scores.resize(scored + outputs);
      pool.for_each(outputs, [&](size_t row, size_t) {
        const auto row_of = [&](std::span<const float> rows) {
          return rows.empty() ? rows : rows.subspan(row * vocabulary, vocabulary);
        };
        scores[scored + row] = score_token(chunk[first_output + row + 1], row_of(logits), row_of(base_logits));
      });
    }
  }
  return scores;
}

}  // namespace tovrin
