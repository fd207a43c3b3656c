// The standard streams and Ctrl-C, for programs. Libraries leave both alone.
#pragma once

#include <atomic>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/error.h"

namespace tovrin {

enum class Stream { kInput = 0, kOutput = 1, kError = 2 };

// Whoever read the stream has gone, as `head` does once it has enough.
class BrokenPipe : public Error {
 public:
  BrokenPipe() : Error("broken pipe") {}
};

// Makes a broken pipe or a file-size limit an error instead of a signal, and keeps the files that we open from taking
// the place of a closed standard stream. Call it first.
void prepare_standard_streams();

// As UTF-8, less the program's name. Windows gives `main` others, in the user's code page.
std::vector<std::string> program_arguments(int count, char** given);

[[noreturn]] void fail_to_use(Stream stream, std::string_view reason);

bool is_terminal(Stream stream);

// Whether `stream` is a terminal that understands escape sequences.
bool is_smart_terminal(Stream stream);

size_t terminal_columns(Stream stream);

// Unbuffered. Throws Error if the stream refuses any of the bytes.
void write_stream(Stream stream, std::string_view bytes);

// Whether standard input is a pipe or file with unread bytes. Neither waits nor reads.
bool has_unread_input();

// Waits for some of standard input, and returns the count, which is 0 at its end. A terminal gives a line at most.
size_t read_input(std::span<char> bytes);

// All of standard input, refusing more than `limit_bytes`.
std::string read_standard_input(size_t limit_bytes);

// Owns Ctrl-C. It ends the process at once with kExitStatus, unless a Deferral exists: then the first one only makes
// check() throw. Create it before any other thread.
class Interrupts {
 public:
  static constexpr int kExitStatus = 130;

  class Deferral {
   public:
    explicit Deferral(Interrupts& interrupts);
    Deferral(const Deferral&) = delete;
    Deferral& operator=(const Deferral&) = delete;
    ~Deferral();

   private:
    Interrupts& interrupts_;
    bool is_nested_;
  };

  Interrupts();
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts();

  // Throws Cancelled if Ctrl-C was pressed during the present Deferral.
  void check() const;

  // From now on Ctrl-C never ends the process, however often and whenever it is pressed.
  void never_exit() { may_exit_ = false; }

 private:
  void watch();
  void press();

  std::atomic<bool> may_exit_ = true;
  std::atomic<bool> deferred_ = false;
  std::atomic<bool> pending_ = false;
  std::atomic<bool> closing_ = false;
  std::thread watcher_;
};

}  // namespace tovrin
