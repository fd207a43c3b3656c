#include "server/answer.h"

namespace tovrin::server {
namespace {

ReplyStream start_stream(const Request& request, const ServedModel& model) {
  try {
    return {request, model};
  } catch (const PromptTooLong& error) {
    throw HttpError(400, fmt::format("{}. Shorten it, or serve with a larger -c", error.what()),
                    "context_length_exceeded");
  } catch (const QueueFull& error) {
    throw HttpError(503, error.what());
  }
}

}  // namespace

Answer::Answer(ModelStore::Lease model, const Request& request, std::unique_ptr<Writer> writer)
    : model_(std::move(model)), writer_(std::move(writer)), stream_(start_stream(request, *model_)) {}

Json Answer::run(const std::function<void()>& between) {
  writer_->begin(stream_.prompt_tokens());
  while (!stream_.has_ended()) {
    between();
    ReplyStream::Update update;
    try {
      update = stream_.wait(std::chrono::milliseconds(20));
    } catch (const Error& error) {
      has_failed_ = true;
      throw HttpError(500, error.what());
    }
    if (!update.scores.empty()) writer_->add_scores(update.scores);
    for (const ReplyPiece& piece : update.pieces) writer_->add(piece);
  }
  return writer_->end(stream_.ending(), stream_.reply(), stream_.prompt_tokens());
}

}  // namespace tovrin::server
