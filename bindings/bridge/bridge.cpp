#include "bridge/bridge.h"

#include <nlohmann/json.hpp>

#include <exception>

namespace tovrin::bridge {

// Carries a callback's exception around the C API.
struct Reporter {
  const Progress& progress;
  std::exception_ptr error;

  int report(const char* what, uint64_t done, uint64_t total) noexcept {
    try {
      progress(what, done, total);
      return 0;
    } catch (...) {
      error = std::current_exception();
      return 1;
    }
  }

  template <typename Work>
  void run(Work work) {
    try {
      work();
    } catch (const v1::Error&) {
      if (!error) throw;
    }
    if (error) std::rethrow_exception(error);
  }
};

namespace {

using Json = nlohmann::json;

std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

const char* c_text(const std::string& text) {
  if (text.find('\0') != std::string::npos) throw std::invalid_argument("a name or option holds a zero character");
  return text.c_str();
}

}  // namespace

std::string devices() {
  Json all = Json::array();
  const auto add = [](void* list, const tovrin_device* device) {
    static_cast<Json*>(list)->push_back(
        {{"id", device->id}, {"name", device->name}, {"kind", device->kind}, {"free_bytes", device->free_bytes}});
  };
  check(tovrin_list_devices(add, &all));
  return text_of(all);
}

std::string Reply::next(int milliseconds) {
  const std::scoped_lock lock(reading_);
  auto event = make<tovrin_event>();
  check(tovrin_reply_next(reply_.handle(), milliseconds, &event));
  if (event.kind != TOVRIN_EVENT_END) {
    return text_of(
        {{"kind", event.kind}, {"text", std::string_view(event.text, event.text_bytes)}, {"tool", event.tool}});
  }
  return text_of({{"kind", event.kind},
                  {"finish", event.finish},
                  {"prompt_tokens", event.prompt_tokens},
                  {"reused_tokens", event.reused_tokens},
                  {"reply_tokens", event.reply_tokens},
                  {"prompt_seconds", event.prompt_seconds},
                  {"reply_seconds", event.reply_seconds}});
}

Model::Model(const std::string& name, const std::string& options, const Progress& progress) {
  Json given = Json::parse(options, nullptr, false);
  if (!given.is_object()) throw std::invalid_argument("an option is not valid Unicode");
  const auto text = [&](const char* key) -> const char* {
    if (given[key].is_null()) return nullptr;
    if (!given[key].is_string()) throw std::invalid_argument(std::string(key) + " must be a string");
    return c_text(given[key].get_ref<const std::string&>());
  };
  const auto count = [&](const char* key) -> uint64_t {
    if (given[key].is_null()) return 0;
    if (!given[key].is_number_unsigned()) throw std::invalid_argument(std::string(key) + " must be a count");
    return given[key];
  };
  auto asked = make<tovrin_model_options>();
  asked.device = text("device");
  asked.threads = count("threads");
  asked.context = count("context");
  asked.replies = count("replies");
  asked.memory_bytes = count("memory_bytes");
  asked.quantize = text("quantize");
  asked.chat_template = text("chat_template");
  asked.draft_model = text("draft_model");
  asked.mmproj = text("mmproj");
  asked.speculation = static_cast<tovrin_speculation>(count("speculation"));
  asked.user = this;
  asked.note = [](void* self, const char* message) { static_cast<Model*>(self)->keep_note(message); };
  asked.progress = [](void* self, const char* what, uint64_t done, uint64_t total) {
    return static_cast<Model*>(self)->opening_->report(what, done, total);
  };
  Reporter reporter{progress};
  opening_ = &reporter;
  reporter.run([&] { model_.emplace(c_text(name), asked); });
  opening_ = nullptr;
}

std::string Model::info() const {
  const tovrin_model_info info = model_->info();
  return text_of({{"name", info.name},
                  {"architecture", info.architecture},
                  {"device", info.device},
                  {"context", info.context},
                  {"vocabulary", info.vocabulary}});
}

std::unique_ptr<Reply> Model::start(const std::string& request, bool is_chat) const {
  tovrin_reply* reply = nullptr;
  check(is_chat ? tovrin_chat(model_->handle(), nullptr, 0, request.c_str(), &reply)
                : tovrin_complete(model_->handle(), nullptr, request.c_str(), &reply));
  return std::make_unique<Reply>(reply);
}

std::vector<float> Model::logits(std::span<const int32_t> tokens, size_t rows, const Progress& progress) const {
  const tovrin_model_info info = model_->info();
  const bool is_refused = rows > tokens.size() || tokens.size() > info.context;  // by the call below
  std::vector<float> result(is_refused ? 0 : rows * info.vocabulary);
  const auto report = [](void* reporter, const char* what, uint64_t done, uint64_t total) {
    return static_cast<Reporter*>(reporter)->report(what, done, total);
  };
  Reporter reporter{progress};
  reporter.run([&] {
    check(tovrin_logits(model_->handle(), tokens.data(), tokens.size(), rows, result.data(), report, &reporter));
  });
  return result;
}

void Model::keep_note(const char* message) {
  constexpr size_t kMostUnread = 256;
  const std::scoped_lock lock(mutex_);
  if (notes_.size() == kMostUnread) notes_.pop_front();
  notes_.emplace_back(message);
}

std::vector<std::string> Model::take_notes() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> notes(notes_.begin(), notes_.end());
  notes_.clear();
  return notes;
}

}  // namespace tovrin::bridge
