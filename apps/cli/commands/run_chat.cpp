#include <algorithm>
#include <cctype>

#include "base/string_utils.h"
#include "cli/commands/runner.h"
#include "cli/line_editor.h"
#include "cli/values.h"

namespace tovrin::cli {
namespace {

constexpr std::string_view kHelp =
    "/regenerate  answer the last message again\n"
    "/clear       start a new chat\n"
    "/exit        leave, as Ctrl-D does\n"
    "Ctrl-C stops a reply. For several lines, paste them, press Alt-Enter, or end a line with a backslash.";

// "/usr/bin is what?" is a message, and so is anything that starts with a space.
bool is_slash_command(std::string_view text) {
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 || c == '?'; };
  const std::string_view word = text.substr(0, text.find_first_of(" \t\n"));
  return word.starts_with('/') && std::ranges::all_of(word.substr(1), is_letter);
}

void answer(Runner& runner, Console& console) {
  Conversation& conversation = *runner.prompter().conversation;
  const size_t context = runner.plan().limits.context;
  Conversation::Fitted fitted;
  try {
    fitted = conversation.fit(context, runner.prompter().settings.max_tokens);
  } catch (const Error& error) {
    return console.error(error.what());  // The chat goes on without this message.
  }
  if (fitted.dropped_turns > 0) {
    console.note(fmt::format("the context of {} tokens is full: dropped the oldest {}", context,
                             fitted.dropped_turns == 1 ? "turn" : fmt::format("{} turns", fitted.dropped_turns)));
  }
  Reply reply = runner.reply_and_report(fitted.prompt);
  if (reply.finish_reason != FinishReason::kCancelled || !reply.text.empty())
    conversation.answer(std::move(reply.text));
}

void obey(std::string_view command, Runner& runner, Console& console) {
  Prompter& prompter = runner.prompter();
  if (command == "/help" || command == "/?") {
    console.note(kHelp);
  } else if (command == "/clear") {
    prompter.conversation->clear();
    console.note("started a new chat");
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
  console.note(fmt::format("{}, with {} tokens of context, on {}\n/help lists the commands, and Ctrl-D leaves.\n",
                           runner.model_name(), runner.plan().limits.context, describe(runner.plan().device)));
  console.interrupts().never_exit();
  LineEditor editor(default_history_file());
  while (const std::optional<std::string> message = editor.read()) {
    const std::string_view text = trimmed(*message);
    if (text.empty()) continue;
    if (is_slash_command(*message)) {
      const std::string command = to_lower(text);
      if (command == "/exit" || command == "/quit" || command == "/bye") return;
      obey(command, runner, console);
    } else {
      runner.prompter().conversation->ask(*message);
      answer(runner, console);
    }
    console.note("");
  }
}

}  // namespace tovrin::cli
