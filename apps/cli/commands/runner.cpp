#include "cli/commands/runner.h"

#include <algorithm>
#include <future>

#include "formats/vocabulary_check.h"
#include "grammar/reply_grammar.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin::cli {
namespace {

std::shared_ptr<const Grammar> grammar_for(const Prompter& prompter, const RunFlags& flags) {
  using Reasoning = grammar::ReplyRules::Reasoning;
  grammar::ReplyRules rules{.format = ReplyFormat::of(prompter.assets.chat_templates), .schema = flags.schema.get()};
  if (flags.chat.think == "on") rules.reasoning = Reasoning::kAllowed;
  if (prompter.conversation && rules.format.is_reasoning_after(prompter.conversation->single_text("?"))) {
    rules.reasoning = Reasoning::kStarted;
  }
  return GrammarCompiler(prompter.assets.tokenizer, prompter.assets.stop_tokens).compile(grammar::reply_grammar(rules));
}

Prompter open_prompter(const std::filesystem::path& path, const RunFlags& flags) {
  constexpr size_t kLlmDemoTokens = 512;
  Prompter prompter{open_text(path, flags.model.name, flags.model.side_files), flags.generation};
  const ChatDefaults& defaults = prompter.assets.chat;
  prompter.settings.max_tokens =
      flags.max_tokens.value_or(defaults.max_tokens.value_or(flags.like_llm_demo ? kLlmDemoTokens : SIZE_MAX));
  prompter.settings.sampler = prompter.assets.sampler;
  for (const auto& change : flags.sampler_changes) change(prompter.settings.sampler);
  with_subject("the model's generation settings, which flags can override",
               [&] { validate(prompter.settings.sampler); });
  const bool asks_for_template =
      flags.is_chat || flags.system || flags.chat.file || flags.chat.think || !flags.images.files.empty();
  if (!flags.raw && (defaults.uses_template || asks_for_template)) {
    ChatRequest opening;
    if (flags.system || !defaults.system_message.empty()) {
      opening.messages.push_back({"system", flags.system.value_or(defaults.system_message)});
    }
    apply(flags.chat, "--raw to continue plain text", prompter.assets, opening);
    if (flags.schema && !flags.chat.think) opening.set_switch("enable_thinking", false);
    prompter.conversation.emplace(prompter.assets, std::move(opening));
  }
  if (flags.schema)
    prompter.settings.grammar = with_subject("the JSON schema", [&] { return grammar_for(prompter, flags); });
  return prompter;
}

bool has_thinking_switch(const TextAssets& assets) {
  return std::ranges::any_of(assets.chat_templates, [](const auto& named_source) {
    return named_source.second.find("enable_thinking") != std::string::npos;
  });
}

std::string rate(size_t tokens, double seconds) {
  return tokens > 0 && seconds > 0 ? fmt::format(", {:.1f} t/s", static_cast<double>(tokens) / seconds) : "";
}

}  // namespace

std::string speed_line(const Reply& reply, size_t replies) {
  const size_t decoded = std::max(reply.generated_tokens, replies) - replies;  // the first token comes with the prompt
  const std::string guesses =
      reply.drafted_tokens == 0 ? ""
                                : fmt::format(" | {} of {} guesses right", reply.accepted_tokens, reply.drafted_tokens);
  return fmt::format("prompt: {} reused, {} processed{} | reply: {} token{}{}{}", reply.reused_tokens,
                     reply.processed_tokens, rate(reply.processed_tokens, reply.prompt_seconds), reply.generated_tokens,
                     reply.generated_tokens == 1 ? "" : "s", rate(decoded, reply.generation_seconds), guesses);
}

Prompt Prompter::prompt_for(const std::string& text) const {
  if (conversation) return conversation->single_prompt(text, images);
  return {.tokens = assets.tokenizer->encode(text, {.parse_control = true}), .continues_text = !text.empty()};
}

Runner::Runner(const RunFlags& flags, Console& console, const Check& check) : console_(console) {
  const std::filesystem::path path = locate_model(flags.model.name, ModelParts::kAll, console);
  std::future<Prompter> pending = std::async(std::launch::async, [&] { return open_prompter(path, flags); });
  const Checkpoint checkpoint =
      open_model(path, flags.model, console, flags.is_chat ? flags.images : flags.images.if_needed());
  model_name_ = checkpoint.name;

  ModelOptions options = flags.model.options;
  if (flags.speculation.mode != "off") options.outputs = 1 + Speculator::kMostGuesses;
  PlannedModel planned = plan_model(checkpoint, options, console);
  const size_t context = planned.plan.limits.context;
  Images images;
  images.reserve(flags.images.files.size());
  for (const std::string& file : flags.images.files) images.push_back(open_image(file, *planned.images));
  const auto take_prompter = [&] {
    prompter_ = pending.get();
    prompter_.images = images;
    check_vocabulary_size(prompter_.assets.tokenizer->size(), checkpoint);
    check(prompter_, context);
  };
  const Progress show_progress = console.progress();
  const auto on_progress = [&](std::string_view what, uint64_t done, uint64_t total) {
    if (pending.valid() && pending.wait_for(std::chrono::seconds(0)) == std::future_status::ready) take_prompter();
    show_progress(what, done, total);
  };
  session_.emplace(load_model(std::move(planned), on_progress, console));
  if (pending.valid()) take_prompter();
  {
    const Interrupts::Deferral while_the_driver_works(console.interrupts());
    options.notify = [&console](std::string_view message) { console.note(message); };
    prepare_speculation(prompter_.settings, flags.speculation.wanted, checkpoint, session_->model(),
                        *prompter_.assets.tokenizer, options, show_progress);
  }
  console.clear_progress();
  for (const std::string& note : prompter_.assets.notes) console.note(note);
  if (const std::string& family = prompter_.assets.chat.stock_template; prompter_.conversation && !family.empty()) {
    console.note(fmt::format(
        "the model's files hold no chat template, so {}'s is used. --chat-template-file gives another", family));
  }
  if (flags.chat.think && !has_thinking_switch(prompter_.assets)) {
    console.note("--think has no effect: this model's chat template has no such switch");
  }
}

Reply Runner::reply(const Prompt& prompt, bool print_text) {
  const Interrupts::Deferral deferral(console_.interrupts());
  const auto sink = [&](std::string_view text) {
    if (print_text) console_.print(text);
    console_.interrupts().check();
  };
  return generate(*session_, prompter_.assets, prompt, prompter_.settings, sink, console_.progress());
}

Reply Runner::reply_and_report(const Prompt& prompt) {
  Reply result = reply(prompt, true);
  console_.print("\n");
  if (result.finish_reason == FinishReason::kCancelled) {
    console_.note("stopped (cancelled)");
  } else if (result.finish_reason == FinishReason::kLoop) {
    console_.note(
        "stopped (loop): the reply kept repeating itself. Try --repeat-penalty 1.1, or allow it with --allow-loops");
  } else if (result.finish_reason == FinishReason::kLength) {
    console_.note(result.generated_tokens == prompter_.settings.max_tokens
                      ? fmt::format("stopped (length): the reply reached the limit of -n {}", result.generated_tokens)
                      : fmt::format("stopped (length): the context of {} tokens is full. Raise it with -c",
                                    plan().limits.context));
  }
  for (const std::shared_ptr<Image>& image : prompt.images) {
    if (const double seconds = std::exchange(image->seconds, 0); seconds > 0)
      console_.note(fmt::format("image: {} tokens, encoded in {:.0f} ms", image->length, 1000 * seconds));
  }
  console_.note(speed_line(result));
  return result;
}

}  // namespace tovrin::cli
