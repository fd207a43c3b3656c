#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace tovrin {

// Bad input or a refusal by the system. The message is for the user: it names the cause and what to do.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Thrown out of long work whose progress callback asked it to stop.
class Cancelled : public Error {
 public:
  Cancelled() : Error("cancelled") {}
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

// Runs `work`, and puts "`subject`: " in front of any error that it throws.
template <typename Work>
decltype(auto) with_subject(std::string_view subject, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    fail("{}: {}", subject, error.what());
  }
}

[[noreturn]] void fail_assertion(const char* condition, const char* file, int line);

}  // namespace tovrin

// For our own bugs, never for bad input. Stays on in release builds, and throws std::logic_error.
#define TOVRIN_ASSERT(condition) ((condition) ? void() : ::tovrin::fail_assertion(#condition, __FILE__, __LINE__))
