#include "text/jinja/printing.h"

#include <cmath>

#include "text/jinja/operators.h"
#include "text/jinja/unicode.h"

namespace tovrin::jinja {
namespace {

// Copies `text`, except the characters for which `escape` returns a replacement.
template <typename Escape>
void append_escaped(Text& out, TextView text, const Escape& escape) {
  out.budget().spend(text.size() / 4);
  size_t copied = 0;
  for (size_t at = 0; at < text.size();) {
    const Character character = character_at(text.bytes, at);
    if (const std::string replacement = escape(character.code); !replacement.empty()) {
      out.append(text.substr(copied, at - copied));
      out.append(replacement, text.origin(at));
      copied = character.end;
    }
    at = character.end;
  }
  out.append(text.substr(copied));
}

// The escapes that Python and JSON share.
std::string escape_common(char32_t code, char quote) {
  if (code == static_cast<char32_t>(quote) || code == '\\') return {'\\', static_cast<char>(code)};
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  return code == '\t' ? "\\t" : "";
}

void append_string_repr(Text& out, const Value& string) {
  const std::string_view bytes = string.bytes();
  const bool only_single = bytes.find('\'') != std::string_view::npos && bytes.find('"') == std::string_view::npos;
  const std::string_view quote = only_single ? "\"" : "'";
  if (string.is_markup()) out.append("Markup(");
  out.append(quote);
  append_escaped(out, string.text(), [&](char32_t code) {
    const std::string common = escape_common(code, quote[0]);
    return common.empty() && !is_printable(code) ? escape_character(code) : common;
  });
  out.append(quote);
  if (string.is_markup()) out.append(")");
}

std::string scalar_repr(const Value& value) {
  if (value.is_undefined()) return "Undefined";
  if (value.is_none()) return "None";
  if (value.is(Type::kBool)) return value.is_true() ? "True" : "False";
  if (value.is(Type::kInteger)) return fmt::to_string(value.integer());
  if (value.is(Type::kHugeInteger)) return fmt::to_string(value.huge_integer());
  // Python adds an address, which no template can depend on.
  if (!value.is(Type::kFloat)) return fmt::format("<{}>", value.type_name());
  if (std::isnan(value.number())) return "nan";
  // fmt and Python both print the shortest digits, and turn to an exponent below 1e-4 and from 1e16.
  const std::string digits = fmt::format("{}", value.number());
  return digits.find_first_of(".ei") == std::string::npos ? digits + ".0" : digits;
}

void append_repr(Text& out, const Value& value) {
  if (value.is_string()) {
    append_string_repr(out, value);
  } else if (value.is(Type::kDict)) {
    out.append("{");
    for (const Dict::Entry& entry : value.dict()) {
      if (&entry != value.dict().begin()) out.append(", ");
      append_repr(out, entry.first);
      out.append(": ");
      append_repr(out, entry.second);
    }
    out.append("}");
  } else if (value.is(Type::kRange) || value.is(Type::kNamespace) || value.is(Type::kLoop)) {
    fail("printing a {} is not supported", value.type_name());
  } else if (value.holds_list() && !value.is(Type::kGenerator)) {
    const bool tuple = value.is(Type::kTuple);
    const bool view = !value.is_indexable();
    if (view) out.append(value.type_name());
    out.append(view ? "([" : tuple ? "(" : "[");
    for (const Value& item : value.list()) {
      if (&item != value.list().begin()) out.append(", ");
      append_repr(out, item);
    }
    if (tuple && value.list().size() == 1) out.append(",");
    out.append(view ? "])" : tuple ? ")" : "]");
  } else {
    out.append(scalar_repr(value));
  }
}

class JsonWriter {
 public:
  JsonWriter(const JsonStyle& style, Text& out) : style_(style), out_(out) {}

  void write(const Value& value, int level) {
    if (value.is_string()) {
      write_string(value.text());
    } else if (value.is(Type::kDict)) {
      write_object(value.dict(), level);
    } else if (value.is(Type::kList) || value.is(Type::kTuple)) {
      out_.append("[");
      for (const Value& item : value.list()) {
        start_item(&item == value.list().begin(), level + 1);
        write(item, level + 1);
      }
      if (value.is_true()) break_line(level);
      out_.append("]");
    } else {
      write_scalar(value);
    }
  }

 private:
  void write_object(const Dict& dict, int level) {
    const std::vector<size_t> order = key_order(dict);
    out_.append("{");
    for (size_t i = 0; i < dict.size(); ++i) {
      const auto& [key, value] = dict.begin()[style_.sort_keys ? order[i] : i];
      start_item(i == 0, level + 1);
      write_key(key);
      write(value, level + 1);
    }
    if (dict.size() != 0) break_line(level);
    out_.append("}");
  }

  // The functions marked noinline keep their locals out of the frames of the recursion above.
  [[gnu::noinline]] std::vector<size_t> key_order(const Dict& dict) {
    if (!style_.sort_keys) return {};
    List keys(out_.budget());
    for (const Dict::Entry& entry : dict) keys.push(entry.first);
    return sorted_order(keys, false, out_.budget());
  }

  [[gnu::noinline]] void write_key(const Value& key) {
    if (key.is_string()) {
      write_string(key.text());
    } else {
      out_.append("\"");
      write_scalar(key);
      out_.append("\"");
    }
    write_separator(style_.key_separator, ": ");
  }

  [[gnu::noinline]] void write_scalar(const Value& value) {
    if (value.is_none()) {
      out_.append("null");
    } else if (value.is(Type::kBool)) {
      out_.append(value.is_true() ? "true" : "false");
    } else if (!value.is_number()) {
      value.fail_expecting("something that JSON can hold");
    } else if (std::isfinite(value.number())) {
      out_.append(scalar_repr(value));
    } else {
      out_.append(std::isnan(value.number()) ? "NaN" : value.number() < 0 ? "-Infinity" : "Infinity");
    }
  }

  [[gnu::noinline]] void write_string(TextView text) {
    out_.append("\"");
    append_escaped(out_, text, [&](uint32_t code) -> std::string {
      if (code == '\b') return "\\b";
      if (code == '\f') return "\\f";
      std::string common = escape_common(code, '"');
      if (!common.empty() || (code >= ' ' && (code < 0x7f || !style_.ensure_ascii))) return common;
      if (code <= 0xffff) return fmt::format("\\u{:04x}", code);
      return fmt::format("\\u{:04x}\\u{:04x}", 0xd800 + ((code - 0x10000) >> 10), 0xdc00 + (code & 0x3ff));
    });
    out_.append("\"");
  }

  void write_separator(const std::optional<Value>& chosen, std::string_view fallback) {
    chosen ? out_.append(chosen->text()) : out_.append(fallback);
  }

  void start_item(bool first, int level) {
    if (!first) write_separator(style_.item_separator, style_.indent ? "," : ", ");
    break_line(level);
  }

  void break_line(int level) {
    if (!style_.indent) return;
    out_.append("\n");
    for (int i = 0; i < level; ++i) out_.append(style_.indent->text());
  }

  const JsonStyle& style_;
  Text& out_;
};

}  // namespace

Value to_string(const Value& value, Budget& budget) {
  if (value.is_string()) return value;
  return value.is_undefined() ? Value("", budget) : to_repr(value, budget);
}

Value to_repr(const Value& value, Budget& budget) {
  Text out(budget);
  append_repr(out, value);
  return Value(std::move(out));
}

Value escape_html(const Value& value, Budget& budget) {
  if (value.is_markup()) return value;
  Text out(budget);
  append_escaped(out, to_string(value, budget).text(), [](char32_t code) -> std::string {
    if (code == '&') return "&amp;";
    if (code == '<') return "&lt;";
    if (code == '>') return "&gt;";
    if (code == '"') return "&#34;";
    return code == '\'' ? "&#39;" : "";
  });
  return Value(std::move(out)).with_markup(true);
}

Value to_json(const Value& value, const JsonStyle& style, Budget& budget) {
  Text out(budget);
  JsonWriter(style, out).write(value, 0);
  return Value(std::move(out));
}

}  // namespace tovrin::jinja
