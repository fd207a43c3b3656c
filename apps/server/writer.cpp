#include "server/writer.h"

#include <chrono>
#include <random>

namespace tovrin::server {

Writer::Writer(const Request& request, const ServedModel& model)
    : model_(model), created_(unix_seconds()), streams_(request.streams) {}

void Writer::send_line(std::string_view data) {
  if (streams_) events_ += fmt::format("data: {}\n\n", data);
}

void Writer::send_named(const std::string& type, const Json& fields) {
  if (!streams_) return;
  Json event = {{"type", type}};
  event.update(fields);
  events_ += fmt::format("event: {}\n", type);
  send(event);
}

std::string Writer::new_call_id(std::string_view prefix) const {
  const CallSyntax syntax = model_.format.calls;
  return syntax == CallSyntax::kMistralList || syntax == CallSyntax::kMistralArgs ? random_id("", 9)
                                                                                  : random_id(prefix);
}

std::string random_id(std::string_view prefix, size_t length) {
  constexpr std::string_view kAlphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  std::random_device random;
  std::string id(prefix);
  for (size_t i = 0; i < length; ++i) id += kAlphabet[random() % kAlphabet.size()];
  return id;
}

int64_t unix_seconds() { return std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()); }

}  // namespace tovrin::server
