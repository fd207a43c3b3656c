#include "text/jinja/lexer.h"

#include <algorithm>
#include <array>
#include <optional>

#include "text/jinja/numbers.h"
#include "text/jinja/unicode.h"

namespace tovrin::jinja {
namespace {

constexpr size_t kMaxNameBytes = 128;
constexpr std::string_view kDecimal = "0123456789";
constexpr std::string_view kHexadecimal = "0123456789abcdefABCDEF";

std::string normalize_line_endings(std::string_view source) {
  if (source.starts_with("\xef\xbb\xbf")) source.remove_prefix(3);
  std::string normal;
  for (size_t i = 0; i < source.size(); ++i) {
    if (!source.substr(i).starts_with("\r\n")) normal += source[i] == '\r' ? '\n' : source[i];
  }
  if (normal.ends_with('\n')) normal.pop_back();
  return normal;
}

// Python's escapes. `rest` starts after the backslash.
std::string take_escape(std::string_view& rest) {
  const char letter = rest[0];
  if (const size_t simple = std::string_view("\\'\"abfnrtv").find(letter); simple != std::string_view::npos) {
    rest.remove_prefix(1);
    return {"\\'\"\a\b\f\n\r\t\v"[simple]};
  }
  const bool octal = letter >= '0' && letter <= '7';
  if (octal || letter == 'x' || letter == 'u' || letter == 'U') {
    const size_t size = octal ? 3 : letter == 'x' ? 2 : letter == 'u' ? 4 : 8;
    if (!octal) rest.remove_prefix(1);
    std::string_view digits = rest.substr(0, size);
    digits = digits.substr(0, digits.find_first_not_of(octal ? "01234567" : kHexadecimal));
    if (!octal && digits.size() < size) fail("\\{} needs {} hexadecimal digits", letter, size);
    rest.remove_prefix(digits.size());
    return encode_character(*parse_integer(digits, octal ? 8 : 16));
  }
  if (letter == 'N') fail("the escape \\N is not supported");
  const Character character = character_at(rest, 0);
  if (letter != '\n' && character.code < 0x80) return "\\";
  rest.remove_prefix(character.size());
  // Jinja escapes a character beyond ASCII before it decodes, so the backslash here cancels that one.
  return letter == '\n' ? "" : escape_character(character.code);
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source), rest_(source) {}

  int line() const { return line_; }

  std::vector<Lexeme> run() {
    if (const size_t invalid = find_invalid_utf8(source_); invalid != std::string_view::npos) {
      advance(invalid);
      fail("the template is not UTF-8 text");
    }
    while (!rest_.empty()) {
      size_t opener = rest_.find('{');
      while (opener != std::string_view::npos && !is_one_of(opener + 1, "{%#")) opener = rest_.find('{', opener + 1);
      lex_text(opener);
      if (opener != std::string_view::npos) lex_tag();
    }
    emit(Lexeme::Kind::kEnd, 0);
    return std::move(lexemes_);
  }

 private:
  bool is_one_of(size_t at, std::string_view choices) const {
    return at < rest_.size() && choices.find(rest_[at]) != std::string_view::npos;
  }

  void advance(size_t bytes) {
    line_ += static_cast<int>(std::count(rest_.begin(), rest_.begin() + bytes, '\n'));
    rest_.remove_prefix(bytes);
  }

  void emit(Lexeme::Kind kind, size_t bytes) {
    lexemes_.push_back({kind, line_, std::string(rest_.substr(0, bytes))});
    advance(bytes);
  }

  // The text up to the tag at `opener`, less the white space that the tag strips.
  void lex_text(size_t opener) {
    const std::string_view text = rest_.substr(0, opener);
    size_t kept = text.size();
    if (opener != std::string_view::npos && is_one_of(opener + 2, "-")) {
      kept -= trailing_space_bytes(text);
    } else if (opener != std::string_view::npos && !is_one_of(opener + 2, "+") && !is_one_of(opener + 1, "{")) {
      const size_t line_start = text.rfind('\n') + 1;
      const size_t offset = source_.size() - rest_.size();
      const bool starts_line = line_start > 0 || offset == 0 || source_[offset - 1] == '\n';
      if (starts_line && text.size() - trailing_space_bytes(text) <= line_start) kept = line_start;
    }
    if (kept > 0) emit(Lexeme::Kind::kText, kept);
    advance(text.size() - kept);
  }

  void lex_tag() {
    const size_t opener_size = is_one_of(2, "-+") ? 3 : 2;
    if (rest_[1] == '#') {
      skip_comment(opener_size);
    } else if (const std::optional<size_t> closer = find_bare_tag_closer(0, "raw")) {
      advance(*closer);
      const bool strips = rest_.starts_with('-');
      advance(rest_.find('}') + 1);  // Unlike other tags, this one keeps the line break after it.
      if (strips) advance(leading_space_bytes(rest_));
      lex_raw();
    } else if (rest_[1] == '{') {
      emit(Lexeme::Kind::kOutputBegin, opener_size);
      lex_expression("}}", Lexeme::Kind::kOutputEnd);
    } else {
      emit(Lexeme::Kind::kTagBegin, opener_size);
      lex_expression("%}", Lexeme::Kind::kTagEnd);
    }
  }

  // Passes `closer`, if it comes next, and the white space that it strips.
  bool close(std::string_view closer) {
    const bool is_block = closer != "}}";
    const size_t sign = is_one_of(0, is_block ? "-+" : "-") ? 1 : 0;
    if (!rest_.substr(sign).starts_with(closer)) return false;
    const bool strips = rest_.starts_with('-');
    advance(sign + closer.size());
    if (strips) advance(leading_space_bytes(rest_));
    if (sign == 0 && is_block && rest_.starts_with('\n')) advance(1);
    return true;
  }

  void skip_comment(size_t opener_size) {
    const size_t closer = rest_.find("#}", opener_size);
    if (closer == std::string_view::npos) fail("the comment is never closed with '#}}'");
    advance(closer > opener_size && is_one_of(closer - 1, "-+") ? closer - 1 : closer);
    close("#}");
  }

  // If a tag that holds only `name` starts at `at`, the offset of its closer.
  std::optional<size_t> find_bare_tag_closer(size_t at, std::string_view name) const {
    if (!rest_.substr(at).starts_with("{%")) return std::nullopt;
    at += is_one_of(at + 2, "-+") ? 3 : 2;
    at += leading_space_bytes(rest_.substr(at));
    if (!rest_.substr(at).starts_with(name)) return std::nullopt;
    at += name.size() + leading_space_bytes(rest_.substr(at + name.size()));
    return rest_.substr(is_one_of(at, "-+") ? at + 1 : at).starts_with("%}") ? std::optional(at) : std::nullopt;
  }

  void lex_raw() {
    for (size_t at = rest_.find("{%"); at != std::string_view::npos; at = rest_.find("{%", at + 1)) {
      if (const std::optional<size_t> closer = find_bare_tag_closer(at, "endraw")) {
        lex_text(at);
        advance(*closer - at);
        close("%}");
        return;
      }
    }
    fail("'raw' is never closed with 'endraw'");
  }

  void lex_expression(std::string_view closer, Lexeme::Kind end) {
    int open_braces = 0;  // inside a dict, "}}" closes no tag
    while (true) {
      advance(leading_space_bytes(rest_));
      if (rest_.empty()) return;
      if (const int line = line_; open_braces <= 0 && close(closer)) {
        lexemes_.push_back({end, line, std::string(closer)});
        return;
      }
      open_braces += rest_[0] == '{' ? 1 : rest_[0] == '}' ? -1 : 0;
      if (is_one_of(0, kDecimal)) {
        lex_number();
      } else if (is_one_of(0, "'\"")) {
        lex_string();
      } else if (is_one_of(0, "+-*/%~[](){}<>=!.:|,")) {
        constexpr std::array<std::string_view, 6> kPairs = {"==", "!=", "<=", ">=", "//", "**"};
        emit(Lexeme::Kind::kSymbol,
             std::find(kPairs.begin(), kPairs.end(), rest_.substr(0, 2)) != kPairs.end() ? 2 : 1);
      } else {
        lex_name();
      }
    }
  }

  size_t skip_digits(size_t at, std::string_view digits) const {
    while (is_one_of(at, digits) || (is_one_of(at, "_") && is_one_of(at + 1, digits))) ++at;
    return at;
  }

  void lex_number() {
    if (rest_[0] == '0' && is_one_of(1, "xXoObB")) {
      emit(Lexeme::Kind::kInteger, skip_digits(2, kHexadecimal));
      return;
    }
    const size_t whole = skip_digits(0, kDecimal);
    size_t end = whole;
    // "items.0.1" indexes twice.
    if (lexemes_.back().kind != Lexeme::Kind::kSymbol || lexemes_.back().text != ".") {
      if (is_one_of(end, ".") && is_one_of(end + 1, kDecimal)) end = skip_digits(end + 1, kDecimal);
      const size_t exponent = end + (is_one_of(end + 1, "+-") ? 2 : 1);
      if (is_one_of(end, "eE") && is_one_of(exponent, kDecimal)) end = skip_digits(exponent, kDecimal);
    }
    emit(end == whole ? Lexeme::Kind::kInteger : Lexeme::Kind::kFloat, end);
  }

  void lex_string() {
    std::string text;
    std::string_view body = rest_.substr(1);
    while (!body.starts_with(rest_[0])) {
      if (body.size() < 2) fail("the string is never closed");
      const char next = body[0];
      body.remove_prefix(1);
      next == '\\' ? text += take_escape(body) : text += next;
    }
    lexemes_.push_back({Lexeme::Kind::kString, line_, std::move(text)});
    advance(rest_.size() - body.size() + 1);
  }

  void lex_name() {
    size_t end = 0;
    while (end < rest_.size()) {
      const Character character = character_at(rest_, end);
      if (character.code != '_' && !is_letter(character.code) && !is_decimal(character.code)) break;
      end = character.end;
    }
    if (end == 0) {
      const Character stray = character_at(rest_, 0);
      fail("unexpected character '{}'",
           is_printable(stray.code) ? encode_character(stray.code) : escape_character(stray.code));
    }
    if (end > kMaxNameBytes) fail("a name is longer than the limit of {} bytes", kMaxNameBytes);
    emit(Lexeme::Kind::kName, end);
  }

  std::string_view source_;
  std::string_view rest_;
  int line_ = 1;
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source) {
  if (source.size() > kMaxSourceBytes) {
    fail("the template has {} bytes, more than the limit of {}", source.size(), kMaxSourceBytes);
  }
  const std::string normal = normalize_line_endings(source);
  Lexer lexer(normal);
  try {
    return lexer.run();
  } catch (const Error& error) {
    fail_at_line(lexer.line(), error.what());
  }
}

void fail_at_line(int line, std::string_view message) { fail("line {}: {}", line, message); }

}  // namespace tovrin::jinja
