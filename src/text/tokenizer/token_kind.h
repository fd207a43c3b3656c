#pragma once

#include <cstdint>
#include <string_view>

namespace tovrin {

enum class TokenKind : uint8_t {
  Text,     // any text may become it
  Byte,     // one byte of a character that has no token
  Marker,   // structure that a reader of the reply needs, such as <think>. A message never becomes it
  Control,  // the model's own signalling, such as <|im_end|>. A message never becomes it, and replies omit it
};

// In angle or square brackets, as the names of markers and control tokens are.
bool is_bracketed(std::string_view spelling);

// `special` is the file's word on whether it is a control token.
TokenKind kind_of_added_token(std::string_view spelling, bool special);

}  // namespace tovrin
