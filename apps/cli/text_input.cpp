#include "cli/text_input.h"

#include <algorithm>

#include "base/file.h"
#include "cli/values.h"
#include "text/tokenizer/unicode.h"

namespace tovrin::cli {
namespace {

std::string normalised(std::string bytes) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff") || bytes.find('\0') != std::string::npos) {
    fail("this is UTF-16 or binary data. Save it as UTF-8 text");
  }
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.erase(0, 3);
  std::string text;
  text.reserve(bytes.size());
  char previous = 0;
  for (const char byte : bytes) {
    if (byte != '\n' || previous != '\r') text += byte == '\r' ? '\n' : byte;
    previous = byte;
  }
  return checked_utf8(std::move(text));
}

}  // namespace

std::string checked_utf8(std::string text) {
  const std::string_view valid(text.data(), valid_prefix_bytes(text));
  if (valid.size() < text.size()) {
    fail("line {} is not valid UTF-8 (byte 0x{:02x}). Convert the text to UTF-8", 1 + std::ranges::count(valid, '\n'),
         static_cast<uint8_t>(text[valid.size()]));
  }
  return text;
}

std::string read_bytes(const std::string& path) {
  return path == "-" ? read_standard_input(kMaxTextBytes) : read_file(path, kMaxTextBytes);
}

std::string read_text(const std::string& path) {
  std::string bytes = read_bytes(path);
  return with_subject(path == "-" ? "standard input" : path, [&] { return normalised(std::move(bytes)); });
}

std::vector<Flag> template_flags(TemplateFlags& flags) {
  return {{"--chat-template-file", "FILE", "A Jinja template to use instead of the model's", store(flags.file)},
          {"--think", "on|off", "Whether a reasoning model thinks first", store_choice(flags.think, {"on", "off"})}};
}

void apply(const TemplateFlags& flags, std::string_view alternative, TextAssets& assets, ChatRequest& request) {
  if (flags.file) {
    assets.chat_templates = {{"default", read_text(*flags.file)}};
    assets.chat.stock_template.clear();
    // Parsed here too, so that a syntax error names its file.
    with_subject(*flags.file, [&] { return ChatTemplate(assets.chat_templates, assets.special_tokens); });
  }
  if (assets.chat_templates.empty()) {
    fail("this model has no chat template. Use {}, or give one with --chat-template-file", alternative);
  }
  if (!request.template_kwargs) request.template_kwargs = assets.chat.template_kwargs;
  if (flags.think) request.set_switch("enable_thinking", *flags.think == "on");
}

}  // namespace tovrin::cli
