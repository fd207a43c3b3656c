// Values as text, spelled as Python spells them. An escape sequence has the origin of the character that it stands for.
#pragma once

#include <optional>
#include <string_view>

#include "text/jinja/value.h"

namespace tovrin::jinja {

// str(value). A string comes back as it is.
Value to_string(const Value& value, Budget& budget);
// repr(value)
Value to_repr(const Value& value, Budget& budget);
Value escape_html(const Value& value, Budget& budget);

// The options of json.dumps.
struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<Value> indent;  // a string, like the two below
  std::optional<Value> item_separator;
  std::optional<Value> key_separator;
};

Value to_json(const Value& value, const JsonStyle& style, Budget& budget);

}  // namespace tovrin::jinja
