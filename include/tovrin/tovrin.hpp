// The C API for C++17: handles that release themselves, and failures as exceptions. tovrin.h has the rules.
#pragma once

#include <tovrin/tovrin.h>

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tovrin {
inline namespace v1 {  // The static library has classes of the same names.

class Error : public std::runtime_error {
 public:
  explicit Error(tovrin_status failure) : std::runtime_error(tovrin_last_error()), status(failure) {}

  tovrin_status status;
};

inline void check(tovrin_status status) {
  if (status != TOVRIN_OK) throw Error(status);
}

// One of the C API's structs, with its size and its defaults.
template <typename Struct>
Struct make() {
  Struct value{};
  value.size = sizeof value;
  return value;
}

class Reply {
 public:
  explicit Reply(tovrin_reply* handle) : handle_(handle, tovrin_reply_release) {}

  // Waits for the next text, reasoning or call. Empty at the end, which last() then describes.
  std::optional<tovrin_event> next() {
    check(tovrin_reply_next(handle_.get(), -1, &last_));
    return last_.kind == TOVRIN_EVENT_END ? std::nullopt : std::optional(last_);
  }
  const tovrin_event& last() const { return last_; }

  // All the rest of it, less reasoning and calls.
  std::string text() {
    std::string all;
    while (next()) {
      if (last_.kind == TOVRIN_EVENT_TEXT) all.append(last_.text, last_.text_bytes);
    }
    return all;
  }

  void cancel() { tovrin_reply_cancel(handle_.get()); }
  tovrin_reply* handle() const { return handle_.get(); }

 private:
  std::unique_ptr<tovrin_reply, void (*)(tovrin_reply*)> handle_;
  tovrin_event last_ = make<tovrin_event>();
};

class Model {
 public:
  explicit Model(const std::string& name, const tovrin_model_options& options = make<tovrin_model_options>()) {
    tovrin_model* handle = nullptr;
    check(tovrin_model_open(name.c_str(), &options, &handle));
    handle_.reset(handle);
  }

  tovrin_model_info info() const {
    auto result = make<tovrin_model_info>();
    check(tovrin_model_get_info(handle(), &result));
    return result;
  }

  Reply chat(const std::vector<tovrin_message>& messages, const std::string& request = "{}",
             const std::vector<tovrin_image>& images = {}) const {
    tovrin_reply* reply = nullptr;
    check(tovrin_chat_with_images(handle(), messages.data(), messages.size(), images.data(), images.size(),
                                  request.c_str(), &reply));
    return Reply(reply);
  }

  Reply complete(const std::string& prompt, const std::string& request = "{}") const {
    tovrin_reply* reply = nullptr;
    check(tovrin_complete(handle(), prompt.c_str(), request.c_str(), &reply));
    return Reply(reply);
  }

  std::vector<int32_t> tokenize(std::string_view text, unsigned flags = 0) const {
    return filled<std::vector<int32_t>>(text.size() / 2 + 8, [&](int32_t* tokens, size_t capacity, size_t* count) {
      return tovrin_tokenize(handle(), text.data(), text.size(), flags, tokens, capacity, count);
    });
  }

  std::string detokenize(const std::vector<int32_t>& tokens) const {
    return filled<std::string>(8 * tokens.size(), [&](char* text, size_t capacity, size_t* count) {
      return tovrin_detokenize(handle(), tokens.data(), tokens.size(), text, capacity, count);
    });
  }

  std::vector<float> logits(const std::vector<int32_t>& tokens, size_t rows = 1) const {
    std::vector<float> result((rows <= tokens.size() ? rows : 0) * info().vocabulary);
    check(tovrin_logits(handle(), tokens.data(), tokens.size(), rows, result.data(), nullptr, nullptr));
    return result;
  }

  tovrin_model* handle() const { return handle_.get(); }

 private:
  template <typename Items, typename Fill>
  static Items filled(size_t count, Fill fill) {
    for (Items items;;) {
      items.resize(count);
      check(fill(items.data(), items.size(), &count));
      if (count > items.size()) continue;
      items.resize(count);
      return items;
    }
  }

  std::unique_ptr<tovrin_model, void (*)(tovrin_model*)> handle_{nullptr, tovrin_model_release};
};

}  // namespace v1
}  // namespace tovrin
