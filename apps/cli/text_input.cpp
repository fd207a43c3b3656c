#include "cli/text_input.h"

#include <utf8proc.h>

#include <algorithm>

#include "base/file.h"
#include "cli/values.h"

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
  const auto* const bytes = reinterpret_cast<const uint8_t*>(text.data());
  for (ptrdiff_t offset = 0; offset < std::ssize(text);) {
    int32_t character = 0;
    const auto length = utf8proc_iterate(bytes + offset, std::ssize(text) - offset, &character);
    if (length < 0) {
      fail("line {} is not valid UTF-8 (byte 0x{:02x}). Convert the text to UTF-8",
           1 + std::count(bytes, bytes + offset, '\n'), bytes[offset]);
    }
    offset += length;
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
  if (flags.file) assets.chat_templates = {{"default", read_text(*flags.file)}};
  if (assets.chat_templates.empty()) {
    fail("this model has no chat template. Use {}, or give one with --chat-template-file", alternative);
  }
  if (flags.think) request.set_switch("enable_thinking", *flags.think == "on");
}

}  // namespace tovrin::cli
