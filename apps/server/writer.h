// A reply is one stream of events. Each API's writer turns it into both of that API's answers, streamed and whole, so
// the two cannot differ.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "server/http/http.h"
#include "serving/reply_stream.h"

namespace tovrin::server {

class Writer {
 public:
  // `model` must outlive this.
  Writer(const Request& request, const ServedModel& model);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  virtual ~Writer() = default;

  virtual void begin(size_t prompt_tokens) = 0;
  virtual void add(const ReplyPiece& piece) = 0;
  virtual void add_scores(std::span<const ScoredToken> /*scores*/) {}

  // Returns the whole answer.
  virtual Json end(Ending ending, const Reply& reply, size_t prompt_tokens) = 0;

  // Ends a stream that has begun.
  virtual void break_off(const HttpError& error) = 0;

  // The server-sent events since the last call. None unless the request streams.
  std::string take_events() { return std::exchange(events_, {}); }

 protected:
  void send_line(std::string_view data);
  void send(const Json& data) { send_line(json_text(data)); }

  // An event with a name, which is also its "type".
  void send_named(const std::string& type, const Json& fields);

  // Mistral's templates refuse any id but nine letters and digits.
  std::string new_call_id(std::string_view prefix) const;

  const ServedModel& model_;
  const int64_t created_;

 private:
  const bool streams_;
  std::string events_;
};

Request read_responses_request(const Fields& body, const ServedModel& model);
Request read_messages_request(const Fields& body, const ServedModel& model);

std::unique_ptr<Writer> make_chat_writer(const Request& request, const Fields& body, const ServedModel& model);
std::unique_ptr<Writer> make_completion_writer(const Request& request, const Fields& body, const ServedModel& model);
std::unique_ptr<Writer> make_responses_writer(const Request& request, const Fields& body, const ServedModel& model);
std::unique_ptr<Writer> make_messages_writer(const Request& request, const Fields& body, const ServedModel& model);

Json openai_error(const HttpError& error);
Json anthropic_error(const HttpError& error);

std::string random_id(std::string_view prefix, size_t length = 24);

int64_t unix_seconds();

inline void append_text(Json& text, std::string_view more) { text.get_ref<std::string&>() += more; }

}  // namespace tovrin::server
