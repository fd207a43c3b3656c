// Text that people type or save.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "cli/command.h"
#include "engine/conversation.h"

namespace tovrin::cli {

inline constexpr size_t kMaxTextBytes = size_t{64} << 20;

// Returns `text`, or throws Error with the line that is not UTF-8.
std::string checked_utf8(std::string text);

// The exact bytes of a file, or of standard input for "-".
std::string read_bytes(const std::string& path);

// The same as checked UTF-8, with no byte-order mark and with line feeds for line ends.
std::string read_text(const std::string& path);

// The flags that say how a chat is rendered.
struct TemplateFlags {
  std::optional<std::string> file;
  std::optional<std::string> think;
};

std::vector<Flag> template_flags(TemplateFlags& flags);

// Gives `assets` the template that the flags ask for, and `request` its switches. Fails if that leaves no template, and
// then suggests `alternative`.
void apply(const TemplateFlags& flags, std::string_view alternative, TextAssets& assets, ChatRequest& request);

}  // namespace tovrin::cli
