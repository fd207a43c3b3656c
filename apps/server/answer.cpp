#include "server/answer.h"

namespace tovrin::server {

Answer::Answer(ModelStore::Lease model, const Request& request, std::unique_ptr<Writer> writer)
    : model_(std::move(model)),
      writer_(std::move(writer)),
      max_tokens_(request.settings.max_tokens),
      // Llama 3's template refuses a conversation with several in one turn.
      allows_many_calls_(request.tool_choice.allows_many && model_->format.calls != CallSyntax::kBareJson) {
  Prompted prompted = make_prompt(request, *model_);
  parser_ = std::move(prompted.parser);
  prompt_tokens_ = prompted.prompt.tokens.size();
  if (const size_t context = model_->scheduler->context(); prompt_tokens_ > context) {
    throw HttpError(400,
                    fmt::format("the prompt is too long: {} tokens exceed the context length of {}. Shorten it, or "
                                "serve with a larger -c",
                                prompt_tokens_, context),
                    "context_length_exceeded");
  }
  GenerationSettings settings = request.settings;
  settings.grammar = make_grammar(request, prompted, *model_);
  if (request.schema != nullptr) settings.stop_strings.clear();  // One would cut the JSON, and pass for its end.
  try {
    job_ = model_->scheduler->submit(std::move(prompted.prompt), settings);
  } catch (const QueueFull& error) {
    throw HttpError(503, error.what());
  }
}

Json Answer::run(const std::function<void()>& between) {
  writer_->begin(prompt_tokens_);
  Job::Update update;
  while (!update.reply) {
    between();
    try {
      update = job_->wait(std::chrono::milliseconds(20));
    } catch (const Error& error) {
      has_failed_ = true;
      throw HttpError(500, error.what());
    }
    if (!update.scores.empty()) writer_->add_scores(update.scores);
    if (parser_) {
      write(parser_->push(update.text));
    } else if (!update.text.empty()) {
      writer_->add({.text = update.text});
    }
  }
  if (parser_) write(parser_->finish());
  reply_ = std::move(update.reply);
  return writer_->end(ending(), *reply_, prompt_tokens_);
}

void Answer::write(const std::vector<ReplyPiece>& pieces) {
  for (const ReplyPiece& piece : pieces) {
    if (has_call_ && !allows_many_calls_) return;
    has_call_ = has_call_ || piece.kind == ReplyPiece::Kind::kCall;
    writer_->add(piece);
  }
}

// No API has a word for a loop. Like a limit, it leaves the reply unfinished.
Ending Answer::ending() const {
  const FinishReason reason = reply_->finish_reason;
  if (has_call_ && (reason == FinishReason::kStop || !allows_many_calls_)) return Ending::kCalls;
  if (reason == FinishReason::kStop) return Ending::kStop;
  const bool is_full = reason == FinishReason::kLength && reply_->generated_tokens < max_tokens_;
  return is_full ? Ending::kContextFull : Ending::kLength;
}

}  // namespace tovrin::server
