#include <nlohmann/json.hpp>

#include "cli/commands/runner.h"
#include "cli/generation_flags.h"
#include "cli/values.h"
#include "formats/locate.h"

namespace tovrin::cli {
namespace {

std::string the_prompt(const RunFlags& flags) {
  std::string text = flags.prompt ? *flags.prompt : read_text(flags.file.value_or("-"));
  if (!flags.prompt && text.ends_with('\n')) text.pop_back();  // Editors and `echo` add it.
  return text;
}

void answer_one(const RunFlags& flags, Console& console) {
  const std::string text = the_prompt(flags);
  Prompt prompt;
  Runner runner(flags, console, [&](const Prompter& prompter, size_t context) {
    if (!flags.raw && trimmed(text).empty() && prompter.images.empty())
      fail("the prompt is empty. Give one with -p or -f, or chat in a terminal");
    prompt = prompter.prompt_for(text);
    check_prompt(prompt, context);
  });
  const Reply reply = runner.reply_and_report(prompt);
  if (reply.finish_reason == FinishReason::kCancelled) throw Cancelled();
  if (flags.schema && (reply.finish_reason != FinishReason::kStop || !reply.stop_string.empty())) {
    fail("the reply was cut off, so its JSON is not whole");
  }
}

// MNN's llm_demo takes: config.json [prompt.txt [most tokens [anything, which turns thinking off]]].
void take_llm_demo_arguments(RunFlags& flags) {
  const std::vector<std::string>& arguments = flags.more_arguments;
  const std::string& model = flags.model.name;
  const bool is_mnn =
      path_exists(model) ? tovrin::locate_model(model).kind == ModelLocation::Kind::Mnn : model.ends_with(".json");
  if (!is_mnn) throw UsageError(fmt::format("'{}' was not expected. A prompt goes after -p, in quotes", arguments[0]));
  if (!path_exists(arguments[0]) && arguments[0] != "-") {
    throw UsageError(
        fmt::format("there is no file of prompts named '{}'. A prompt goes after -p, in quotes", arguments[0]));
  }
  if (flags.prompts) throw UsageError("give only one file of prompts");
  flags.prompts = arguments[0];
  flags.like_llm_demo = true;
  try {
    if (arguments.size() > 1 && !flags.max_tokens && arguments[1] != "-1") flags.max_tokens = parse_limit(arguments[1]);
  } catch (const Error& error) {
    throw UsageError(fmt::format("the third argument is the most tokens in a reply: {}", error.what()));
  }
  if (arguments.size() > 2 && !flags.chat.think) flags.chat.think = "off";
}

void run(RunFlags& flags, Console& console) {
  require_model_name(flags.model.name);
  if (!flags.more_arguments.empty()) take_llm_demo_arguments(flags);
  const int sources = flags.prompt.has_value() + flags.file.has_value() + flags.prompts.has_value();
  if (sources > 1) throw UsageError("give only one of -p, -f and --prompts");
  if (flags.format && !flags.prompts) throw UsageError("-o goes with --prompts");
  if (flags.raw && (flags.system || flags.chat.file || flags.chat.think)) {
    throw UsageError("--raw uses no template, so --system, --think and --chat-template-file cannot apply");
  }
  if (flags.raw && !flags.images.files.empty())
    throw UsageError("an image goes in a chat's message, so leave out --raw");
  locate_draft_model(flags.speculation, console.progress(Console::Unit::kBytes));
  if (sources == 0 && is_terminal(Stream::kInput)) {
    if (flags.raw) throw UsageError("--raw needs a prompt, from -p, -f or a pipe");
    flags.is_chat = true;
    return chat(flags, console);
  }
  if (flags.prompts) {
    answer_prompts(flags, console);
  } else {
    answer_one(flags, console);
  }
  // It may belong to a shell loop around us, so it stays unread. Looking last gives a slow writer time.
  if (sources > 0 && has_unread_input()) {
    console.note("standard input was ignored. To send it with a prompt: (echo PROMPT; cat FILE) | tovrin run MODEL");
  }
}

auto store_text(std::optional<std::string>& target) {
  return [&target](const std::string& value) { target = checked_utf8(value); };
}

}  // namespace

Command run_command() {
  const auto flags = std::make_shared<RunFlags>();
  Command command{"run", "Chat with a model, or answer prompts", model_flags(flags->model),
                  [flags](Console& console) { run(*flags, console); }};
  const auto add_argument = [flags](const std::string& value) { flags->more_arguments.push_back(value); };
  // llama.cpp's flag of this name takes the schema itself.
  const auto set_schema = [flags](const std::string& value) {
    const std::string text = trimmed(value).starts_with('{') ? value : read_text(value);
    flags->schema = std::make_shared<const Json>(parse_json(text));
  };
  command.add({
      {"PROMPTS", "", "After an MNN model, as in llm_demo: a file with a prompt on each line", add_argument},
      {"TOKENS", "", "After that: the most tokens in a reply", add_argument},
      {"NO_THINKING", "", "After that: any word, for --think off", add_argument},
      {"-p,--prompt", "TEXT", "Print one reply to this", store_text(flags->prompt)},
      {"-f,--file", "FILE", "The same, with the prompt in a file", store(flags->file)},
      {"--prompts", "FILE", "Answer each line on its own, and report on the replies", store(flags->prompts)},
      {"-o,--output", "FORMAT", "For --prompts: text or jsonl", store_choice(flags->format, {"text", "jsonl"})},
      {"--raw", "", "Continue the prompt as it is, with no chat template", store(flags->raw, true)},
      {"-sys,--system-prompt,--system", "TEXT", "The system message", store_text(flags->system)},
      {"-j,-jf,--json-schema,--json-schema-file", "FILE", "Reply in JSON that matches this schema", set_schema},
  });
  command.add({image_flag(flags->images, "Show this JPEG, PNG or WebP image before the prompt. May be repeated")});
  command.add(encoder_flags(flags->images));
  command.add(speculation_flags(flags->speculation));
  command.add(template_flags(flags->chat));
  command.add(generation_flags(flags->generation, flags->max_tokens, flags->sampler_changes));
  return command;
}

}  // namespace tovrin::cli
