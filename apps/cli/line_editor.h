#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

namespace tovrin::cli {

// Reads messages from the terminal, with editing and history. A paste, Alt-Enter or a backslash at the end of a line
// makes a message of several lines.
class LineEditor {
 public:
  // History is kept in `history_file`, unless that is empty or cannot be written.
  explicit LineEditor(const std::filesystem::path& history_file);
  ~LineEditor();

  // The next message, which is empty after Ctrl-C. None after Ctrl-D. It starts out as `draft`.
  std::optional<std::string> read(const std::string& draft = "");

  struct State;

 private:
  std::unique_ptr<State> state_;
};

// $XDG_STATE_HOME/tovrin/history, which is under ~/.local/state by default.
std::filesystem::path default_history_file();

}  // namespace tovrin::cli
