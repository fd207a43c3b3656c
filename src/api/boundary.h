// What every function of the C API does where the caller's world meets ours.
#pragma once

#include <tovrin/tovrin.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "serving/served_model.h"

namespace tovrin::api {

// Keeps the message of the exception that is being handled.
tovrin_status current_status() noexcept;

template <typename Work>
tovrin_status guarded(Work work) noexcept {
  try {
    work();
    return TOVRIN_OK;
  } catch (...) {
    return current_status();
  }
}

template <typename Value>
Value& required(Value* pointer, std::string_view name) {
  if (pointer == nullptr) fail("`{}` is null", name);
  return *pointer;
}

template <typename Item>
std::span<Item> items_at(Item* first, size_t count, std::string_view name) {
  return count == 0 ? std::span<Item>() : std::span(&required(first, name), count);
}

// Throws Error unless it is UTF-8.
std::string text_at(const char* text, std::string_view name);

// A caller that was built with another version has another size. No struct was ever smaller than its `size` and a word.
size_t checked_size(size_t size, std::string_view name);

// What the caller's version lacks is zero. What ours lacks must be.
template <typename Struct>
Struct read_struct(const Struct* given, std::string_view name) {
  Struct value{};
  if (given == nullptr) return value;
  const std::span bytes(reinterpret_cast<const unsigned char*>(given), checked_size(given->size, name));
  const size_t shared = std::min(bytes.size(), sizeof value);
  if (std::ranges::any_of(bytes.subspan(shared), std::identity())) {
    fail("`{}` sets a field that Tovrin {} does not have", name, tovrin_version());
  }
  std::memcpy(&value, bytes.data(), shared);
  return value;
}

// `target->size` has been checked.
template <typename Struct>
void write_struct(Struct value, Struct* target) {
  value.size = target->size;
  std::memset(target, 0, value.size);
  std::memcpy(target, &value, std::min(value.size, sizeof value));
}

Progress progress_from(tovrin_progress_callback callback, void* user);

// The way to the caller's `note`, which replies can outlive.
class NoteSink {
 public:
  NoteSink(void (*note)(void*, const char*), void* user) : note_(note), user_(user) {}

  void send(std::string_view message);
  void close();

 private:
  std::mutex mutex_;
  void (*note_)(void*, const char*);
  void* user_;
};

}  // namespace tovrin::api

struct tovrin_model {
  std::shared_ptr<const tovrin::ServedModel> served;
  std::shared_ptr<tovrin::api::NoteSink> notes;
  std::string architecture;
  std::string device;
};
