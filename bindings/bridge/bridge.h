// The C API as Python and Kotlin want it. Structs become JSON, with the fields' names of tovrin.h. Callbacks run only
// on the caller's thread, and may throw. Other failures are tovrin::Error.
#pragma once

#include <tovrin/tovrin.hpp>

#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <vector>

namespace tovrin::bridge {

using Progress = std::function<void(std::string_view what, uint64_t done, uint64_t total)>;

std::string devices();

class Reply {
 public:
  explicit Reply(tovrin_reply* handle) : reply_(handle) {}

  // An event. Readers take turns.
  std::string next(int milliseconds);
  void cancel() { reply_.cancel(); }

 private:
  std::mutex reading_;
  v1::Reply reply_;
};

class Model {
 public:
  // A field of `options` that is null or missing keeps its default.
  Model(const std::string& name, const std::string& options, const Progress& progress);

  std::string info() const;
  std::unique_ptr<Reply> start(const std::string& request, bool is_chat) const;
  const v1::Model& api() const { return *model_; }

  // [rows, vocabulary]
  std::vector<float> logits(std::span<const int32_t> tokens, size_t rows, const Progress& progress) const;

  // Those that have come since the last call. They wait here, since the engine's threads are not the language's.
  std::vector<std::string> take_notes();

 private:
  void keep_note(const char* message);

  std::mutex mutex_;
  std::deque<std::string> notes_;
  struct Reporter* opening_ = nullptr;
  std::optional<v1::Model> model_;  // last, so that no note comes once the others are gone
};

}  // namespace tovrin::bridge
