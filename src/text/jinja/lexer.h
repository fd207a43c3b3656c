#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tovrin::jinja {

struct Lexeme {
  enum class Kind {
    kText,  // outside any tag
    kOutputBegin,
    kOutputEnd,
    kTagBegin,
    kTagEnd,
    kName,
    kString,
    kInteger,
    kFloat,
    kSymbol,
    kEnd,
  };

  Kind kind;
  int line;
  std::string text;  // of a string, without its quotes and escapes
};

// Splits a template as Jinja does with trim_blocks and lstrip_blocks: every line ending becomes "\n", and one at the
// very end is dropped. Comments yield nothing. The last lexeme is kEnd.
std::vector<Lexeme> lex(std::string_view source);

[[noreturn]] void fail_at_line(int line, std::string_view message);

}  // namespace tovrin::jinja
