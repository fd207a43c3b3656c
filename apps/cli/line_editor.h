#pragma once

#include <memory>
#include <optional>
#include <string>

namespace tovrin::cli {

// Reads messages from the terminal, with editing and history. A paste, Alt-Enter or a backslash at the end of a line
// makes a message of several lines. Without libedit, see plain_line_editor.cpp.
class LineEditor {
 public:
  // History is kept in $XDG_STATE_HOME/tovrin/history, under ~/.local/state by default, if that can be written.
  LineEditor();
  ~LineEditor();

  // The next message, which is empty after Ctrl-C. None after Ctrl-D. It starts out as `draft`.
  std::optional<std::string> read(const std::string& draft = "");

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace tovrin::cli
