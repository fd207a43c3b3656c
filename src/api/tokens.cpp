#include "api/boundary.h"
#include "serving/reply_stream.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin::api {
namespace {

template <typename Items, typename Item>
void hand_over(const Items& items, Item* target, size_t capacity, size_t* count) {
  required(count, "count") = items.size();
  std::copy_n(items.begin(), std::min(capacity, items.size()), items_at(target, capacity, "the buffer").begin());
}

void write_logits(Session& session, std::span<const Token> tokens, size_t rows, float* logits,
                  const Progress& progress) {
  const StepLimits& limits = session.model().plan().limits;
  const size_t first_row = tokens.size() - rows;
  for (size_t done = 0; done < tokens.size();) {
    const size_t most = std::min(limits.batch, std::max(first_row, done) - done + limits.outputs);
    const size_t end = std::min(done + most, tokens.size());
    const Chunk chunk{&session, tokens.subspan(done, end - done), end - std::clamp(first_row, done, end)};
    const auto report = [&](std::string_view what, uint64_t, uint64_t) { progress(what, done, tokens.size()); };
    logits = std::ranges::copy(session.model().step({&chunk, 1}, progress ? Progress(report) : Progress()), logits).out;
    session.commit(end - done);
    done = end;
  }
}

}  // namespace
}  // namespace tovrin::api

tovrin_status tovrin_tokenize(const tovrin_model* model, const char* text, size_t bytes, unsigned flags,
                              int32_t* tokens, size_t capacity, size_t* count) {
  using namespace tovrin::api;
  return guarded([&] {
    if (flags > (TOVRIN_TOKENIZE_NO_BOS | TOVRIN_TOKENIZE_SPECIAL)) tovrin::fail("`flags` cannot be {}", flags);
    const tovrin::Tokenizer& tokenizer = *required(model, "model").served->assets->tokenizer;
    const std::span<const char> given = items_at(text, bytes, "text");
    hand_over(tokenizer.encode({given.data(), given.size()}, {.add_bos = (flags & TOVRIN_TOKENIZE_NO_BOS) == 0,
                                                              .parse_control = (flags & TOVRIN_TOKENIZE_SPECIAL) != 0}),
              tokens, capacity, count);
  });
}

tovrin_status tovrin_detokenize(const tovrin_model* model, const int32_t* tokens, size_t token_count, char* text,
                                size_t capacity, size_t* count) {
  using namespace tovrin::api;
  return guarded([&] {
    const tovrin::Tokenizer& tokenizer = *required(model, "model").served->assets->tokenizer;
    std::string all;
    for (const int32_t token : items_at(tokens, token_count, "tokens")) {
      if (static_cast<size_t>(token) >= model->served->vocabulary) {
        tovrin::fail("token {} is outside the model's vocabulary of {}", token, model->served->vocabulary);
      }
      all += tokenizer.piece(token);
    }
    hand_over(all, text, capacity, count);
  });
}

tovrin_status tovrin_logits(tovrin_model* model, const int32_t* tokens, size_t count, size_t rows, float* logits,
                            tovrin_progress_callback progress, void* user) {
  using namespace tovrin::api;
  return guarded([&] {
    tovrin::Scheduler& scheduler = *required(model, "model").served->scheduler;
    if (rows == 0 || rows > count)
      tovrin::fail("`rows` must be from 1 to the number of tokens, {}, not {}", count, rows);
    if (count > scheduler.context()) {
      throw tovrin::PromptTooLong(fmt::format("{} tokens exceed the context length of {}", count, scheduler.context()));
    }
    const tovrin::Progress report = progress_from(progress, user);
    scheduler.lend_session(
        [&](tovrin::Session& session) {
          write_logits(session, items_at(tokens, count, "tokens"), rows, &required(logits, "logits"), report);
        },
        report);
  });
}
