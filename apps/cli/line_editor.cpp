#include "cli/line_editor.h"

#if TOVRIN_LIBEDIT

#include <histedit.h>

#include <clocale>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "base/environment.h"
#include "base/error.h"
#include "base/terminal.h"

namespace tovrin::cli {

struct LineEditor::State {
  std::unique_ptr<History, void (*)(History*)> history{history_init(), history_end};
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor{nullptr, el_end};
  std::filesystem::path history_file;
  Stream screen = is_terminal(Stream::kOutput) ? Stream::kOutput : Stream::kError;
  std::string prompt;
  bool abandoned = false;
};

namespace {

constexpr int kHistoryEntries = 1000;
constexpr size_t kMaxRememberedBytes = 16 << 10;  // The history is rewritten after every message.

// While this mode is on, a terminal wraps whatever is pasted in "ESC [ 200 ~" and "ESC [ 201 ~".
constexpr std::string_view kMarkPastes = "\x1b[?2004h";
constexpr std::string_view kStopMarkingPastes = "\x1b[?2004l";
constexpr std::wstring_view kPasteEnd = L"\x1b[201~";

LineEditor::State& state_of(EditLine* editor) {
  void* state = nullptr;
  el_get(editor, EL_CLIENTDATA, &state);
  return *static_cast<LineEditor::State*>(state);
}

char* prompt_of(EditLine* editor) { return state_of(editor).prompt.data(); }

unsigned char abandon_message(EditLine* editor, wint_t /*key*/) {
  state_of(editor).abandoned = true;
  return CC_EOF;
}

unsigned char insert_line_break(EditLine* editor, wint_t /*key*/) {
  return el_winsertstr(editor, L"\n") == 0 ? CC_REFRESH : CC_ERROR;
}

unsigned char insert_paste(EditLine* editor, wint_t /*key*/) {
  std::wstring text;
  for (wchar_t previous = 0, character = 0; !text.ends_with(kPasteEnd); previous = character) {
    if (el_wgetc(editor, &character) != 1) return CC_EOF;
    if (character != L'\0' && (character != L'\n' || previous != L'\r')) text += character == L'\r' ? L'\n' : character;
  }
  text.resize(text.size() - kPasteEnd.size());
  return el_winsertstr(editor, text.c_str()) == 0 ? CC_REFRESH : CC_ERROR;
}

// libedit decodes keys by the locale, and drops all but ASCII in the "C" locale of a container.
void use_utf8_locale() {
  for (const char* const name : {"C.UTF-8", "en_US.UTF-8", ""}) {
    if (std::setlocale(LC_CTYPE, name) != nullptr) return;
  }
}

std::optional<std::string> read_line(LineEditor::State& state) {
  const bool marks_pastes = is_smart_terminal(state.screen);
  if (marks_pastes) write_stream(state.screen, kMarkPastes);
  int length = 0;
  const char* const line = el_gets(state.editor.get(), &length);
  if (marks_pastes) write_stream(state.screen, kStopMarkingPastes);
  if (line == nullptr) {
    write_stream(state.screen, "\n");
    return std::nullopt;
  }
  std::string text = line;
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

// Loading before saving keeps what other chats have added in the meantime.
void remember(LineEditor::State& state, const std::string& message) {
  HistEvent event{};
  if (!state.history_file.empty() && std::ifstream(state.history_file)) {
    history(state.history.get(), &event, H_CLEAR);
    history(state.history.get(), &event, H_LOAD, state.history_file.c_str());
  }
  history(state.history.get(), &event, H_ENTER, message.c_str());
  if (history(state.history.get(), &event, H_SAVE, state.history_file.c_str()) < 0) state.history_file.clear();
}

std::filesystem::path find_history_file() {
  if (const std::filesystem::path state = first_variable({"XDG_STATE_HOME"}); state.is_absolute()) {
    return state / "tovrin/history";
  }
  const std::filesystem::path home = first_variable({"HOME"});
  return home.is_absolute() ? home / ".local/state/tovrin/history" : "";
}

}  // namespace

LineEditor::LineEditor() : state_(std::make_unique<State>()) {
  use_utf8_locale();
  state_->editor.reset(el_init("tovrin", stdin, state_->screen == Stream::kOutput ? stdout : stderr, stderr));
  if (!state_->editor || !state_->history) fail("cannot start the line editor. Give a prompt with -p instead");

  const std::filesystem::path history_file = find_history_file();
  std::error_code ignored;
  create_directories(history_file.parent_path(), ignored);
  state_->history_file = history_file;
  HistEvent event{};
  history(state_->history.get(), &event, H_SETSIZE, kHistoryEntries);
  history(state_->history.get(), &event, H_SETUNIQUE, 1);
  history(state_->history.get(), &event, H_LOAD, history_file.c_str());

  EditLine* const editor = state_->editor.get();
  el_set(editor, EL_CLIENTDATA, state_.get());
  el_set(editor, EL_PROMPT, prompt_of);
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_SIGNAL, 1);
  el_set(editor, EL_HIST, history, state_->history.get());
  // While editing, Ctrl-C is a key, and a pasted CR LF arrives as it is.
  el_set(editor, EL_SETTY, "-d", "-intr", "-icrnl", "-inlcr", nullptr);
  el_wset(editor, EL_ADDFN, L"abandon-message", L"Discard the message", abandon_message);
  el_wset(editor, EL_ADDFN, L"insert-line-break", L"Start another line", insert_line_break);
  el_wset(editor, EL_ADDFN, L"insert-paste", L"Insert pasted text as it is", insert_paste);
  for (const auto& [keys, function] : {std::pair{"^C", "abandon-message"},
                                       {"\\e\\r", "insert-line-break"},
                                       {"\\e\\n", "insert-line-break"},
                                       {"\\e[200~", "insert-paste"},
                                       {"\\e[3~", "ed-delete-next-char"},
                                       {"\\e[1;5C", "em-next-word"},
                                       {"\\e[1;5D", "ed-prev-word"},
                                       {"^I", "ed-insert"},
                                       {"^R", "em-inc-search-prev"},
                                       {"^W", "ed-delete-prev-word"}}) {
    el_set(editor, EL_BIND, keys, function, nullptr);
  }
  el_source(editor, nullptr);
}

LineEditor::~LineEditor() = default;

std::optional<std::string> LineEditor::read(const std::string& draft) {
  // As a paste, its line ends and tabs are text and not keys.
  if (!draft.empty()) el_push(state_->editor.get(), ("\x1b[200~" + draft + "\x1b[201~").c_str());
  std::string message;
  state_->prompt = "> ";
  state_->abandoned = false;
  while (true) {
    const std::optional<std::string> line = read_line(*state_);
    if (state_->abandoned) return "";
    if (!line) return std::nullopt;
    message += *line;
    if (!line->ends_with('\\')) break;
    message.back() = '\n';
    state_->prompt = ". ";
  }
  if (!message.empty() && message.size() <= kMaxRememberedBytes) remember(*state_, message);
  return message;
}

}  // namespace tovrin::cli

#endif
