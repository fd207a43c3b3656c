#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "cli/model_flags.h"
#include "cli/text_input.h"
#include "cli/values.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin::cli {
namespace {

struct TokenizeFlags {
  std::string model;
  std::optional<std::string> prompt, file, messages;
  Tokenizer::Options options;
  TemplateFlags chat;
  SideFiles side_files;
  bool print_text = false;
};

TextAssets open_assets(const TokenizeFlags& flags, Console& console) {
  return open_text(locate_model(flags.model, ModelParts::kText, console), flags.model, flags.side_files);
}

void print_tokens(const std::vector<Token>& tokens, Console& console) {
  console.print(fmt::format("[{}]\n", fmt::join(tokens, ", ")));
}

void tokenize_text(const TokenizeFlags& flags, Console& console) {
  if (flags.print_text || flags.chat.file || flags.chat.think) {
    throw UsageError("--text, --think and --chat-template-file go with --messages");
  }
  if (!flags.prompt && !flags.file && is_terminal(Stream::kInput)) throw UsageError("give -p, -f or --messages");
  const std::string text = flags.prompt ? *flags.prompt : read_bytes(flags.file.value_or("-"));
  print_tokens(open_assets(flags, console).tokenizer->encode(text, flags.options), console);
}

void tokenize_messages(const TokenizeFlags& flags, Console& console) {
  if (!flags.options.add_bos)
    throw UsageError("--no-bos does not go with --messages, where the model and its template decide about BOS");
  const std::string json = read_text(*flags.messages);
  ChatRequest request = with_subject(*flags.messages, [&] { return parse_chat_request(parse_json(json)); });
  TextAssets assets = open_assets(flags, console);
  apply(flags.chat, "-p or -f for plain text", assets, request);
  const PromptText prompt = ChatTemplate(assets.chat_templates, assets.special_tokens).render(request);
  if (flags.print_text) return console.print(prompt.text);
  print_tokens(assets.tokenizer->encode(prompt), console);
}

void tokenize(const TokenizeFlags& flags, Console& console) {
  require_model_name(flags.model);
  if (flags.prompt.has_value() + flags.file.has_value() + flags.messages.has_value() > 1) {
    throw UsageError("give only one of -p, -f and --messages");
  }
  if (flags.messages) return tokenize_messages(flags, console);
  tokenize_text(flags, console);
}

}  // namespace

Command tokenize_command() {
  const auto flags = std::make_shared<TokenizeFlags>();
  Command command{"tokenize", "Print the token ids of a text or a chat", model_name_flags(flags->model),
                  [flags](Console& console) { tokenize(*flags, console); }};
  command.add({
      {"-p,--prompt", "TEXT", "The text", store(flags->prompt)},
      {"-f,--file", "FILE", "A file whose exact bytes are the text", store(flags->file)},
      {"--no-bos", "", "Add no BOS token", store(flags->options.add_bos, false)},
      {"--special", "", "Read control tokens in the text", store(flags->options.parse_control, true)},
      {"--messages", "FILE", "An OpenAI chat request, as JSON", store(flags->messages)},
      {"--text", "", "Print the rendered chat instead of its ids", store(flags->print_text, true)},
  });
  command.add(template_flags(flags->chat));
  command.add(side_file_flags(flags->side_files));
  return command;
}

}  // namespace tovrin::cli
