#include "api/boundary.h"

#include <array>

#include "serving/reply_stream.h"
#include "text/tokenizer/unicode.h"

namespace tovrin::api {
namespace {

// Of a fixed size, so that running out of memory can be reported too.
thread_local std::array<char, 4096> last_message{};

tovrin_status keep_message(tovrin_status status, std::string_view message, std::string_view opening = "") noexcept {
  message = message.substr(0, last_message.size() - 1 - opening.size());
  char* const start = std::ranges::copy(opening, last_message.data()).out;
  *std::ranges::copy(message, start).out = '\0';
  return status;
}

}  // namespace

tovrin_status current_status() noexcept {
  try {
    throw;
  } catch (const Cancelled& error) {
    return keep_message(TOVRIN_CANCELLED, error.what());
  } catch (const PromptTooLong& error) {
    return keep_message(TOVRIN_PROMPT_TOO_LONG, error.what());
  } catch (const QueueFull& error) {
    return keep_message(TOVRIN_BUSY, error.what());
  } catch (const Error& error) {
    return keep_message(TOVRIN_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return keep_message(TOVRIN_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return keep_message(TOVRIN_INTERNAL_ERROR, error.what(), "internal error, please report it: ");
  } catch (...) {
    return keep_message(TOVRIN_INTERNAL_ERROR, "a callback threw an exception");
  }
}

std::string text_at(const char* text, std::string_view name) {
  const std::string_view view = &required(text, name);
  if (const size_t valid = valid_prefix_bytes(view); valid < view.size())
    fail("`{}` is not UTF-8 at byte {}", name, valid);
  return std::string(view);
}

size_t checked_size(size_t size, std::string_view name) {
  constexpr size_t kMostBytes = 4096;
  if (size < 2 * sizeof size || size > kMostBytes) fail("set `{}->size` to the size of the struct, not {}", name, size);
  return size;
}

Progress progress_from(tovrin_progress_callback callback, void* user) {
  if (callback == nullptr) return {};
  return [callback, user](std::string_view what, uint64_t done, uint64_t total) {
    if (callback(user, std::string(what).c_str(), done, total) != 0) throw Cancelled();
  };
}

void NoteSink::send(std::string_view message) {
  const std::scoped_lock lock(mutex_);
  if (note_ != nullptr) note_(user_, std::string(message).c_str());
}

void NoteSink::close() {
  const std::scoped_lock lock(mutex_);
  note_ = nullptr;
}

}  // namespace tovrin::api

const char* tovrin_version() { return TOVRIN_VERSION; }

const char* tovrin_last_error() { return tovrin::api::last_message.data(); }
