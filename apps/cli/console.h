#pragma once

#include <string>
#include <string_view>

#include "base/progress.h"
#include "base/terminal.h"

namespace tovrin::cli {

// Results on standard output; messages and progress on standard error. Text from models and files passes through here,
// so a terminal gets control characters as visible symbols. A pipe or file gets the exact bytes.
class Console {
 public:
  enum class Unit { kBytes, kOther };

  void print(std::string_view text);

  // One line each. A standard error that cannot be written to is no reason to stop.
  void note(std::string_view message);
  void error(std::string_view message);

  // Shows a job once it has proved slow, until the next output. Cancels it after a deferred Ctrl-C.
  Progress progress(Unit unit = Unit::kOther);
  void clear_progress();

  Interrupts& interrupts() { return interrupts_; }

 private:
  void show_progress(std::string_view what, double fraction, std::string_view figures);
  void write_message(std::string_view style, std::string_view label, std::string_view message);

  Interrupts interrupts_;
  bool output_is_terminal_ = is_terminal(Stream::kOutput);
  bool can_redraw_ = is_smart_terminal(Stream::kError);
  bool bar_is_shown_ = false;
  bool in_mid_line_ = false;  // a terminal's cursor is after a result that has no line end yet
};

}  // namespace tovrin::cli
