#include <deque>

#include "api/boundary.h"
#include "serving/content.h"
#include "serving/reply_stream.h"

struct tovrin_reply {
  std::shared_ptr<const tovrin::ServedModel> model;  // first, so that the stream is cancelled before it is unloaded
  tovrin::ReplyStream stream;
  std::deque<tovrin::ReplyPiece> unread;
  tovrin::ReplyPiece current;  // that the last event points into
};

namespace tovrin::api {
namespace {

Json request_at(const char* text) {
  Json request = text == nullptr ? Json::object() : with_subject("the request", [&] { return parse_json(text); });
  if (!request.is_object()) fail("the request must be a JSON object");
  return request;
}

tovrin_reply* start_reply(const tovrin_model* model, const Json& body, decltype(&read_chat_request) read,
                          const Images& images = {}) {
  const std::shared_ptr<const ServedModel>& served = required(model, "model").served;
  Request request = read(Fields(body, ""), *served);
  request.images.insert(request.images.end(), images.begin(), images.end());
  if (request.settings.alternatives) fail("replies have no log-probabilities here. tovrin_logits() gives the logits");
  return new tovrin_reply{served, ReplyStream(request, *served)};
}

tovrin_finish finish_of(const ReplyStream& stream) {
  const FinishReason reason = stream.reply().finish_reason;
  if (reason == FinishReason::kCancelled) return TOVRIN_FINISH_CANCELLED;
  if (stream.ending() == Ending::kCalls) return TOVRIN_FINISH_CALLS;
  if (reason == FinishReason::kLoop) return TOVRIN_FINISH_LOOP;
  return reason == FinishReason::kStop ? TOVRIN_FINISH_STOP : TOVRIN_FINISH_LENGTH;
}

tovrin_event next_event(tovrin_reply& reply, int milliseconds) {
  using Clock = std::chrono::steady_clock;
  using std::chrono::ceil;
  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(milliseconds);
  tovrin_event event{.text = "", .tool = ""};
  for (bool is_first = true; reply.unread.empty() && !reply.stream.has_ended(); is_first = false) {
    const std::chrono::milliseconds left =
        milliseconds < 0 ? std::chrono::hours(1) : ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (left.count() <= 0 && !is_first) return event;
    std::ranges::move(reply.stream.wait(left).pieces, std::back_inserter(reply.unread));
  }

  if (reply.unread.empty()) {
    const Reply& whole = reply.stream.reply();
    event.kind = TOVRIN_EVENT_END;
    event.finish = finish_of(reply.stream);
    event.prompt_tokens = reply.stream.prompt_tokens();
    event.reused_tokens = whole.reused_tokens;
    event.reply_tokens = whole.generated_tokens;
    event.prompt_seconds = whole.prompt_seconds;
    event.reply_seconds = whole.generation_seconds;
    return event;
  }
  const ReplyPiece& piece = reply.current = std::move(reply.unread.front());
  reply.unread.pop_front();
  const bool is_call = piece.kind == ReplyPiece::Kind::kCall;
  const std::string& text = is_call ? piece.call.arguments : piece.text;
  event.kind = is_call                                 ? TOVRIN_EVENT_CALL
               : piece.kind == ReplyPiece::Kind::kText ? TOVRIN_EVENT_TEXT
                                                       : TOVRIN_EVENT_REASONING;
  event.text = text.c_str();
  event.text_bytes = text.size();
  event.tool = piece.call.name.c_str();
  return event;
}

}  // namespace
}  // namespace tovrin::api

tovrin_status tovrin_chat(tovrin_model* model, const tovrin_message* messages, size_t count, const char* request,
                          tovrin_reply** reply) {
  return tovrin_chat_with_images(model, messages, count, nullptr, 0, request, reply);
}

tovrin_status tovrin_chat_with_images(tovrin_model* model, const tovrin_message* messages, size_t count,
                                      const tovrin_image* images, size_t image_count, const char* request,
                                      tovrin_reply** reply) {
  using namespace tovrin::api;
  return guarded([&] {
    required(reply, "reply") = nullptr;
    tovrin::Json body = request_at(request);
    tovrin::Json& all = body["messages"];
    if (!all.is_null() && !all.is_array()) tovrin::fail("messages: expected an array");
    for (const tovrin_message& message : items_at(messages, count, "messages")) {
      all.push_back({{"role", text_at(message.role, "role")}, {"content", text_at(message.content, "content")}});
    }
    if (image_count > 0 && count == 0) tovrin::fail("images need a message to go with");
    tovrin::Request shown;
    std::string marks;
    for (const tovrin_image& image : items_at(images, image_count, "images")) {
      const std::span file = items_at(static_cast<const char*>(image.file), image.bytes, "file");
      marks += tovrin::add_image({file.begin(), file.end()}, *required(model, "model").served, shown);
    }
    if (!marks.empty()) all.back()["content"].get_ref<std::string&>().insert(0, marks);
    *reply = start_reply(model, body, tovrin::read_chat_request, shown.images);
  });
}

tovrin_status tovrin_complete(tovrin_model* model, const char* prompt, const char* request, tovrin_reply** reply) {
  using namespace tovrin::api;
  return guarded([&] {
    required(reply, "reply") = nullptr;
    tovrin::Json body = request_at(request);
    if (prompt != nullptr) body["prompt"] = text_at(prompt, "prompt");
    *reply = start_reply(model, body, tovrin::read_completion_request);
  });
}

tovrin_status tovrin_reply_next(tovrin_reply* reply, int milliseconds, tovrin_event* event) {
  using namespace tovrin::api;
  return guarded([&] {
    checked_size(required(event, "event").size, "event");
    write_struct(next_event(required(reply, "reply"), milliseconds), event);
  });
}

void tovrin_reply_cancel(tovrin_reply* reply) {
  if (reply != nullptr) reply->stream.cancel();
}

void tovrin_reply_release(tovrin_reply* reply) { delete reply; }
