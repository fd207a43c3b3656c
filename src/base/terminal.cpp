#include "base/terminal.h"

#include <array>
#include <cstdlib>

#include "base/string_utils.h"

namespace tovrin {

void fail_to_use(Stream stream, std::string_view reason) {
  constexpr std::array<std::string_view, 3> kActions = {"read standard input", "write to standard output",
                                                        "write to standard error"};
  fail("cannot {}: {}", kActions.at(static_cast<size_t>(stream)), reason);
}

std::string read_standard_input(size_t limit_bytes) {
  std::string bytes;
  std::array<char, 16384> chunk{};
  while (bytes.size() <= limit_bytes) {
    const size_t count = read_input(chunk);
    if (count == 0) return bytes;
    bytes.append(chunk.data(), count);
  }
  fail("standard input is larger than the limit of {}", format_bytes(limit_bytes));
}

Interrupts::Deferral::Deferral(Interrupts& interrupts) : interrupts_(interrupts), is_nested_(interrupts.deferred_) {
  if (!is_nested_) interrupts_.pending_ = false;
  interrupts_.deferred_ = true;
}

Interrupts::Deferral::~Deferral() { interrupts_.deferred_ = is_nested_; }

void Interrupts::check() const {
  if (deferred_ && pending_) throw Cancelled();
}

void Interrupts::press() {
  const bool repeated = pending_.exchange(true);
  if (!may_exit_ || (deferred_ && !repeated)) return;
  try {
    if (is_terminal(Stream::kError)) write_stream(Stream::kError, "\n");  // A progress bar may be on the last line.
  } catch (const Error&) {
    std::_Exit(kExitStatus);
  }
  std::_Exit(kExitStatus);
}

}  // namespace tovrin
