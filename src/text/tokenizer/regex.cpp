#include "text/tokenizer/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <new>

#include "base/error.h"
#include "text/tokenizer/unicode.h"

namespace tovrin {
namespace {

bool is_ascii_punctuation(char c) {
  return std::string_view(R"(!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)").find(c) != std::string_view::npos;
}

// Rewrites Oniguruma's syntax as PCRE2's. The two agree on most of it; the rest is translated or refused.
class Translator {
 public:
  explicit Translator(std::string_view pattern) : rest_(pattern) {}

  std::string run() && {
    while (!rest_.empty()) {
      if (rest_[0] == '\\') {
        escape();
      } else if (class_depth_ > 0) {
        inside_class();
      } else {
        outside_class();
      }
    }
    return std::move(out_);
  }

 private:
  [[noreturn]] void refuse(size_t bytes) const { fail("\"{}\" is not supported", rest_.substr(0, bytes)); }
  void copy(size_t bytes) { replace(bytes, rest_.substr(0, bytes)); }
  void replace(size_t bytes, std::string_view with) {
    out_ += with;
    rest_.remove_prefix(std::min(bytes, rest_.size()));
  }

  // The length of what reaches to the next "}".
  size_t braced() const {
    const size_t close = rest_.find('}');
    if (close == std::string_view::npos) refuse(rest_.size());
    return close + 1;
  }

  void escape() {
    const char name = rest_.size() > 1 ? rest_[1] : '\\';
    switch (name) {
      case 's':  // PCRE2's own \s includes U+180E, which has not been white space since Unicode 6.3.
        return replace(2, R"(\p{White_Space})");
      case 'S':
        return replace(2, R"(\P{White_Space})");
      case 'v':
        return replace(2, R"(\x0B)");
      case 'u':
        return replace(6, fmt::format(R"(\x{{{}}})", rest_.substr(2, 4)));
      case 'x':
        return copy(rest_.substr(2).starts_with('{') ? braced() : 2);
      case 'p':
      case 'P':
        return property();
      default:
        if (!is_ascii_punctuation(name) && std::string_view("dDfnrtAzZ ").find(name) == std::string_view::npos)
          refuse(2);
        return copy(2);
    }
  }

  // A name longer than a category's is a script, which PCRE2 would widen to every character that the script uses.
  void property() {
    if (!rest_.substr(2).starts_with('{')) refuse(3);
    const std::string_view name = rest_.substr(3, braced() - 4);
    replace(name.size() + 4, fmt::format("{}{}{}}}", rest_.substr(0, 3), name.size() > 2 ? "sc:" : "", name));
  }

  // A class inside a class is their union, so its brackets can go.
  void inside_class() {
    if (rest_.starts_with("&&") || rest_.starts_with("[^") || rest_.starts_with("[:")) refuse(2);
    if (rest_[0] == '[') {
      ++class_depth_;
      replace(1, "");
    } else if (rest_[0] == ']') {
      replace(1, --class_depth_ == 0 ? "]" : "");
    } else {
      copy(1);
    }
  }

  void outside_class() {
    if (rest_[0] == '[') {
      class_depth_ = 1;
      copy(rest_.starts_with("[^") ? 2 : 1);
      if (rest_.starts_with(']')) copy(1);
    } else if (rest_.starts_with("{,")) {
      replace(2, "{0,");
    } else if (rest_.starts_with("}+") || rest_.starts_with("(*")) {  // Oniguruma reads {1,3}+ as two repeats.
      refuse(2);
    } else if (rest_.starts_with("(?") && rest_.find_first_of(":=!<>i", 2) != 2) {  // (?m) means PCRE2's (?s).
      refuse(3);
    } else {
      copy(1);
    }
  }

  std::string_view rest_;
  std::string out_;
  int class_depth_ = 0;
};

std::string error_message(int code) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(code, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

PCRE2_SPTR code_units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

}  // namespace

class Regex::Compiled {
 public:
  explicit Compiled(std::string_view pattern) {
    const std::string translated = "(*LF)" + Translator(pattern).run();
    int error = 0;
    PCRE2_SIZE error_offset = 0;
    code_.reset(pcre2_compile(code_units(translated), translated.size(), PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE,
                              &error, &error_offset, nullptr));
    if (!code_) fail("{}", error_message(error));
    pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);  // Where this is not allowed, the interpreter runs instead.
  }

  // Appends the matches in `text`, which is valid UTF-8, moved up by `offset`.
  void find_all(std::string_view text, size_t offset, std::vector<ByteRange>& matches) const {
    const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data(pcre2_match_data_create(1, nullptr),
                                                                                   pcre2_match_data_free);
    if (!data) throw std::bad_alloc();
    const PCRE2_SIZE* found = pcre2_get_ovector_pointer(data.get());
    for (size_t at = 0; at < text.size() && search(text, at, data.get());) {
      const ByteRange match{offset + found[0], offset + found[1]};
      const bool empty = match.begin == match.end;
      if (!empty || matches.empty() || matches.back().end != match.end) matches.push_back(match);
      at = found[1];
      if (empty && at < text.size()) at += first_character(text.substr(at)).bytes.size();
    }
  }

 private:
  bool search(std::string_view text, size_t from, pcre2_match_data* data) const {
    const auto match = [&](uint32_t options) {
      return pcre2_match(code_.get(), code_units(text), text.size(), from, PCRE2_NO_UTF_CHECK | options, data, nullptr);
    };
    int result = match(0);
    // Compiled code backtracks within 32 KiB of the stack. The interpreter uses the heap.
    if (result == PCRE2_ERROR_JIT_STACKLIMIT) result = match(PCRE2_NO_JIT);
    if (result == PCRE2_ERROR_NOMATCH) return false;
    if (result < 0) fail("the tokenizer's pattern cannot split this text: {}", error_message(result));
    return true;
  }

  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code_{nullptr, pcre2_code_free};
};

Regex::Regex(std::string_view pattern)
    : compiled_(with_subject(fmt::format("the pattern \"{}\"", pattern.substr(0, 400)),
                             [&] { return std::make_shared<const Compiled>(pattern); })) {}

std::vector<ByteRange> Regex::find_all(std::string_view text) const {
  std::vector<ByteRange> matches;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t valid_bytes = valid_prefix_bytes(text.substr(at));
    if (valid_bytes > 0) compiled_->find_all(text.substr(at, valid_bytes), at, matches);
    at += valid_bytes;
  }
  return matches;
}

std::string Regex::escape(std::string_view text) {
  std::string pattern;
  for (const char c : text) {
    if (is_ascii_punctuation(c)) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

}  // namespace tovrin
