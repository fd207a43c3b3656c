#include "text/tokenizer/spelling.h"

#include <fmt/format.h>

#include <array>

#include "base/string_utils.h"
#include "text/tokenizer/unicode.h"

namespace tovrin {
namespace {

// GPT-2's alphabet: a byte that prints in Latin-1 is that character, and the 68 others are U+0100 onwards, in order.
struct ByteAlphabet {
  std::array<char32_t, 256> code_of_byte{};
  std::array<int16_t, 256 + 68> byte_of_code{};  // -1 outside the alphabet
};

constexpr ByteAlphabet kByteAlphabet = [] {
  ByteAlphabet alphabet;
  alphabet.byte_of_code.fill(-1);
  char32_t next_stand_in = 256;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool prints = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    const char32_t code = prints ? byte : next_stand_in++;
    alphabet.code_of_byte[byte] = code;
    alphabet.byte_of_code[code] = static_cast<int16_t>(byte);
  }
  return alphabet;
}();

void append_byte_level_text(std::string& out, std::string_view spelling) {
  const size_t start = out.size();
  for (std::string_view rest = spelling; !rest.empty();) {
    const Character character = first_character(rest);
    if (character.code >= kByteAlphabet.byte_of_code.size() || kByteAlphabet.byte_of_code[character.code] < 0) {
      out.replace(start, std::string::npos, spelling);
      return;
    }
    out += static_cast<char>(kByteAlphabet.byte_of_code[character.code]);
    rest.remove_prefix(character.bytes.size());
  }
}

}  // namespace

void append_spelling(std::string& out, std::string_view text, Respell alphabet) {
  if (alphabet == Respell::Metaspace) {
    out += replaced(text, " ", kMetaspace);
    return;
  }
  for (const char byte : text) {
    const char32_t code = kByteAlphabet.code_of_byte[static_cast<uint8_t>(byte)];
    if (code < 0x80) {
      out += static_cast<char>(code);
    } else {
      out += static_cast<char>(0xC0 | code >> 6);
      out += static_cast<char>(0x80 | (code & 0x3F));
    }
  }
}

void append_text(std::string& out, std::string_view spelling, Respell alphabet) {
  if (alphabet == Respell::Metaspace) {
    out += replaced(spelling, kMetaspace, " ");
  } else {
    append_byte_level_text(out, spelling);
  }
}

std::string byte_token_spelling(uint8_t byte) { return fmt::format("<0x{:02X}>", byte); }

}  // namespace tovrin
