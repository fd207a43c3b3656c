#include "base/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <tuple>

#include "base/error.h"
#include "base/string_utils.h"

namespace tovrin {
namespace {

int descriptor(Stream stream) { return static_cast<int>(stream); }

// After a failed read or write: waits if it is worth trying again, and otherwise throws.
void recover(Stream stream) {
  const int error = errno;
  if (error == EINTR) return;
  if (error == EPIPE) throw BrokenPipe();
  if (error != EAGAIN) {
    constexpr std::array<std::string_view, 3> kActions = {"read standard input", "write to standard output",
                                                          "write to standard error"};
    fail("cannot {}: {}", kActions.at(static_cast<size_t>(stream)), std::generic_category().message(error));
  }
  pollfd request{descriptor(stream), static_cast<short>(stream == Stream::kInput ? POLLIN : POLLOUT), 0};
  ::poll(&request, 1, -1);
}

sigset_t interrupt_signal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  return signals;
}

}  // namespace

void prepare_standard_streams() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  for (const Stream stream : {Stream::kInput, Stream::kOutput, Stream::kError}) {
    // Opened the wrong way round, so that using the stream still fails.
    if (::fcntl(descriptor(stream), F_GETFD) < 0) ::open("/dev/null", stream == Stream::kInput ? O_WRONLY : O_RDONLY);
  }
}

bool is_terminal(Stream stream) { return ::isatty(descriptor(stream)) == 1; }

bool is_smart_terminal(Stream stream) {
  const char* const kind = std::getenv("TERM");
  return is_terminal(stream) && kind != nullptr && std::string_view(kind) != "dumb";
}

size_t terminal_columns(Stream stream) {
  winsize size{};
  return ::ioctl(descriptor(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void write_stream(Stream stream, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor(stream), bytes.data(), bytes.size());
    if (count < 0) {
      recover(stream);
    } else {
      bytes.remove_prefix(static_cast<size_t>(count));
    }
  }
}

bool has_unread_input() {
  int count = 0;
  return !is_terminal(Stream::kInput) && ::ioctl(descriptor(Stream::kInput), FIONREAD, &count) == 0 && count != 0;
}

std::string read_standard_input(size_t limit_bytes) {
  std::string bytes;
  std::array<char, 16384> chunk{};
  while (bytes.size() <= limit_bytes) {
    const ssize_t count = ::read(descriptor(Stream::kInput), chunk.data(), chunk.size());
    if (count == 0) return bytes;
    if (count < 0) {
      recover(Stream::kInput);
    } else {
      bytes.append(chunk.data(), static_cast<size_t>(count));
    }
  }
  fail("standard input is larger than the limit of {}", format_bytes(limit_bytes));
}

Interrupts::Deferral::Deferral(Interrupts& interrupts) : interrupts_(interrupts), is_nested_(interrupts.deferred_) {
  if (!is_nested_) interrupts_.pending_ = false;
  interrupts_.deferred_ = true;
}

Interrupts::Deferral::~Deferral() { interrupts_.deferred_ = is_nested_; }

// Every later thread inherits the blocked signal, so it interrupts no system call and needs no handler or global.
Interrupts::Interrupts() {
  const sigset_t signals = interrupt_signal();
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGINT, SIG_DFL);
  watcher_ = std::thread(&Interrupts::watch, this);
}

Interrupts::~Interrupts() {
  closing_ = true;
  ::pthread_kill(watcher_.native_handle(), SIGINT);
  watcher_.join();
}

void Interrupts::check() const {
  if (deferred_ && pending_) throw Cancelled();
}

void Interrupts::watch() {
  const sigset_t signals = interrupt_signal();
  while (true) {
    int received = 0;
    ::sigwait(&signals, &received);
    if (closing_) return;
    const bool repeated = pending_.exchange(true);
    if (may_exit_ && (repeated || !deferred_)) break;
  }

  // A progress bar may be on the last line.
  if (is_terminal(Stream::kError)) std::ignore = ::write(descriptor(Stream::kError), "\n", 1);
  std::_Exit(kExitStatus);
}

}  // namespace tovrin
