// How vocabularies write bytes and spaces.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "text/tokenizer/spec.h"

namespace tovrin {

inline constexpr std::string_view kMetaspace = "\xE2\x96\x81";  // "▁", U+2581

void append_spelling(std::string& out, std::string_view text, Respell alphabet);

// The inverse. A spelling that is not in the alphabet stands for itself.
void append_text(std::string& out, std::string_view spelling, Respell alphabet);

// "<0x0A>"
std::string byte_token_spelling(uint8_t byte);

}  // namespace tovrin
