// Stands in for line_editor.cpp in a build without libedit. The terminal itself edits a line, and drops it at Ctrl-C.
// There is no history.
#include "cli/line_editor.h"

#if !TOVRIN_LIBEDIT

#include "base/terminal.h"

namespace tovrin::cli {

struct LineEditor::State {
  Stream screen = is_terminal(Stream::kOutput) ? Stream::kOutput : Stream::kError;
};

LineEditor::LineEditor() : state_(std::make_unique<State>()) {}
LineEditor::~LineEditor() = default;

std::optional<std::string> LineEditor::read(const std::string& draft) {
  if (!draft.empty()) write_stream(state_->screen, "Type what replaces this:\n" + draft + "\n");
  write_stream(state_->screen, "> ");
  std::string message;
  for (char byte = 0; read_input({&byte, 1}) == 1;) {
    if (byte != '\n') {
      message += byte;
    } else if (message.ends_with('\\')) {
      message.back() = '\n';
      write_stream(state_->screen, ". ");
    } else {
      return message;
    }
  }
  write_stream(state_->screen, "\n");
  return std::nullopt;
}

}  // namespace tovrin::cli

#endif
