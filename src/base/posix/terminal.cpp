#include "base/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include "base/error.h"

namespace tovrin {
namespace {

int descriptor(Stream stream) { return static_cast<int>(stream); }

// After a failed read or write: waits if it is worth trying again, and otherwise throws.
void recover(Stream stream) {
  const int error = errno;
  if (error == EINTR) return;
  if (error == EPIPE) throw BrokenPipe();
  if (error != EAGAIN) fail_to_use(stream, std::generic_category().message(error));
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

std::vector<std::string> program_arguments(int count, char** given) { return {given + 1, given + std::max(count, 1)}; }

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

size_t read_input(std::span<char> bytes) {
  while (true) {
    const ssize_t count = ::read(descriptor(Stream::kInput), bytes.data(), bytes.size());
    if (count >= 0) return static_cast<size_t>(count);
    recover(Stream::kInput);
  }
}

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

void Interrupts::watch() {
  const sigset_t signals = interrupt_signal();
  while (true) {
    int received = 0;
    ::sigwait(&signals, &received);
    if (closing_) return;
    press();
  }
}

}  // namespace tovrin
