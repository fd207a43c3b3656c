#include "serving/reply_stream.h"

#include <algorithm>

#include "serving/prompting.h"

namespace tovrin {

ReplyStream::ReplyStream(const Request& request, const ServedModel& model)
    : max_tokens_(request.settings.max_tokens),
      // Llama 3's template refuses a conversation with several in one turn.
      allows_many_calls_(request.tool_choice.allows_many && model.format.calls != CallSyntax::kBareJson) {
  Prompted prompted = make_prompt(request, model);
  parser_ = std::move(prompted.parser);
  prompt_tokens_ = prompted.prompt.tokens.size();
  if (const size_t context = model.scheduler->context(); prompt_tokens_ > context) {
    throw PromptTooLong(
        fmt::format("the prompt is too long: {} tokens exceed the context length of {}", prompt_tokens_, context));
  }
  GenerationSettings settings = request.settings;
  settings.grammar = make_grammar(request, prompted, model);
  if (request.schema != nullptr) settings.stop_strings.clear();  // One would cut the JSON, and pass for its end.
  job_ = model.scheduler->submit(std::move(prompted.prompt), settings);
}

ReplyStream::Update ReplyStream::wait(std::chrono::milliseconds patience) {
  Job::Update news = job_->wait(patience);
  std::vector<ReplyPiece> pieces;
  if (parser_) {
    pieces = parser_->push(news.text);
    if (news.reply) std::ranges::move(parser_->finish(), std::back_inserter(pieces));
  } else if (!news.text.empty()) {
    pieces.push_back({.text = std::move(news.text)});
  }
  Update update{std::move(news.scores)};
  for (ReplyPiece& piece : pieces) {
    if (has_call_ && !allows_many_calls_) break;
    has_call_ = has_call_ || piece.kind == ReplyPiece::Kind::kCall;
    update.pieces.push_back(std::move(piece));
  }
  reply_ = std::move(news.reply);
  return update;
}

// No HTTP API has a word for a loop. Like a limit, it leaves the reply unfinished.
Ending ReplyStream::ending() const {
  const FinishReason reason = reply_->finish_reason;
  if (has_call_ && (reason == FinishReason::kStop || !allows_many_calls_)) return Ending::kCalls;
  if (reason == FinishReason::kStop) return Ending::kStop;
  const bool is_full = reason == FinishReason::kLength && reply_->generated_tokens < max_tokens_;
  return is_full ? Ending::kContextFull : Ending::kLength;
}

}  // namespace tovrin
