#include <algorithm>
#include <cctype>

#include "base/environment.h"
#include "base/string_utils.h"
#include "cli/commands/runner.h"
#include "cli/line_editor.h"
#include "cli/values.h"

namespace tovrin::cli {
namespace {

#ifdef _WIN32
#define TOVRIN_LAST_KEYS "Ctrl-Z and Enter"
#else
#define TOVRIN_LAST_KEYS "Ctrl-D"
#endif

constexpr std::string_view kHelp =
    "/image FILE  show an image with the next message\n"
    "/regenerate  answer the last message again\n"
    "/edit [N]    change the last message, or the Nth from the end, and go on from there\n"
    "/clear       start a new chat\n"
    "/exit        leave, as " TOVRIN_LAST_KEYS
    " does\n"
    "Ctrl-C stops a reply. For several lines, "
#if TOVRIN_LIBEDIT
    "paste them, press Alt-Enter, or "
#endif
    "end a line with a backslash.";

std::string_view first_word(std::string_view text) { return text.substr(0, text.find_first_of(" \t\n")); }

// "/usr/bin is what?" is a message, and so is anything that starts with a space.
bool is_slash_command(std::string_view text) {
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 || c == '?'; };
  const std::string_view word = first_word(text);
  return word.starts_with('/') && std::ranges::all_of(word.substr(1), is_letter);
}

// False if the question was refused. The chat goes on without it.
bool answer(Runner& runner, Console& console) {
  Conversation& conversation = *runner.prompter().conversation;
  const size_t context = runner.plan().limits.context;
  const auto refuse = [&](const Error& error) {
    console.error(error.what());
    if (!conversation.images(1).empty())
      console.note("the message was not taken, nor its images. /image adds them again");
    return false;
  };
  Conversation::Fitted fitted;
  try {
    fitted = conversation.fit(context, runner.prompter().settings.max_tokens);
  } catch (const Error& error) {
    return refuse(error);
  }
  if (fitted.dropped_turns > 0) {
    console.note(fmt::format("the context of {} tokens is full: dropped the oldest {}", context,
                             fitted.dropped_turns == 1 ? "turn" : fmt::format("{} turns", fitted.dropped_turns)));
  }
  Reply reply;
  try {
    reply = runner.reply_and_report(fitted.prompt);
  } catch (const Error& error) {
    // Only the image encoder can fail and leave the model usable.
    if (std::ranges::none_of(fitted.prompt.images, [](const auto& image) { return image->rows.empty(); })) throw;
    return refuse(error);
  }
  if (reply.finish_reason != FinishReason::kCancelled || !reply.text.empty())
    conversation.answer(std::move(reply.text));
  return true;
}

// The chat stays as it was unless the new message is sent and accepted.
void edit(std::string_view count, LineEditor& editor, Runner& runner, Console& console) {
  Conversation& conversation = *runner.prompter().conversation;
  if (conversation.questions() == 0) return console.note("there is nothing to edit yet");
  size_t back = 1;
  try {
    if (!count.empty()) back = parse_count(count, 1, conversation.questions());
  } catch (const Error& error) {
    return console.note(fmt::format("/edit counts messages from the end: {}", error.what()));
  }
  const std::string message = editor.read(conversation.question(back)).value_or("");
  if (trimmed(message).empty()) return console.note("nothing was changed");
  const Conversation before = conversation;
  conversation.retract_question(back);
  conversation.ask(message, before.images(back));
  if (!answer(runner, console)) conversation = before;
}

// A terminal quotes or escapes a file that is dropped on it.
void attach(std::string_view typed, Runner& runner, Console& console) {
  if (typed.empty()) return console.note("/image takes a JPEG, PNG or WebP file");
  const bool is_quoted = typed.size() > 1 && typed.back() == typed[0] && (typed[0] == '"' || typed[0] == '\'');
  const std::string path = is_quoted ? std::string(typed.substr(1, typed.size() - 2)) : replaced(typed, "\\ ", " ");
  try {
    runner.prompter().images.push_back(open_image(with_home_folder(path), runner.image_store()));
    console.note("the image goes with your next message");
  } catch (const Error& error) {
    console.error(error.what());
  }
}

void obey(std::string_view command, LineEditor& editor, Runner& runner, Console& console) {
  Prompter& prompter = runner.prompter();
  if (command == "/help" || command == "/?") {
    console.note(kHelp);
  } else if (command == "/clear" || command == "/reset") {
    prompter.conversation->clear();
    prompter.images.clear();
    console.note("started a new chat");
  } else if (first_word(command) == "/edit") {
    edit(trimmed(command.substr(first_word(command).size())), editor, runner, console);
  } else if (command != "/regenerate") {
    console.note(
        fmt::format("there is no command {}. Try /help, or put a space in front to send it as a message", command));
  } else if (!prompter.conversation->retract_answer()) {
    console.note("there is nothing to regenerate yet");
  } else {
    if (std::optional<uint64_t>& seed = prompter.settings.sampler.seed) ++*seed;  // or the reply would be the same
    answer(runner, console);
  }
}

}  // namespace

void chat(const RunFlags& flags, Console& console) {
  // A template that refuses the system message, or one that fills the context, would fail every turn.
  Runner runner(flags, console,
                [](const Prompter& prompter, size_t context) { check_prompt(prompter.prompt_for("?"), context); });
  console.note(fmt::format("{}, with {} tokens of context, on {}\n/help lists the commands, and " TOVRIN_LAST_KEYS
                           " leaves.\n",
                           runner.model_name(), runner.plan().limits.context, describe(runner.plan())));
  console.interrupts().never_exit();
  LineEditor editor;
  while (const std::optional<std::string> message = editor.read()) {
    const std::string_view text = trimmed(*message);
    if (text.empty()) continue;
    if (is_slash_command(*message)) {
      const std::string command = to_lower(text);
      if (command == "/exit" || command == "/quit" || command == "/bye") return;
      if (first_word(command) == "/image") {
        attach(trimmed(text.substr(first_word(text).size())), runner, console);
      } else {
        obey(command, editor, runner, console);
      }
    } else {
      runner.prompter().conversation->ask(*message, std::exchange(runner.prompter().images, {}));
      answer(runner, console);
    }
    console.note("");
  }
}

}  // namespace tovrin::cli
