#include "text/jinja/formatting.h"

#include <algorithm>
#include <cmath>

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/numbers.h"
#include "text/jinja/printing.h"
#include "text/jinja/unicode.h"

namespace tovrin::jinja {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr int64_t kMaxPrecision = 1000;

struct Spec {
  std::string_view fill = " ";
  Origin fill_origin = Origin::kTemplate;
  char align = 0;  // '<', '>', '^', or '=' to pad after the sign
  char sign = 0;   // '+' or ' ' to show before a positive number
  bool alternate = false;
  char grouping = 0;
  int64_t width = 0;
  std::optional<int64_t> precision;
  char type = 0;
};

// Takes the first character of `rest` if it is one of `choices`, and else returns 0.
char take_one_of(std::string_view& rest, std::string_view choices) {
  if (rest.empty() || choices.find(rest[0]) == std::string_view::npos) return 0;
  const char taken = rest[0];
  rest.remove_prefix(1);
  return taken;
}

std::string_view take_prefix(std::string_view& rest, size_t size) {
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(taken.size());
  return taken;
}

std::optional<int64_t> take_number(std::string_view& rest) {
  return parse_integer(take_prefix(rest, rest.find_first_not_of(kDigits)), 10);
}

void append_padded(Text& out, std::string_view prefix, TextView body, const Spec& spec, char default_align) {
  const char align = spec.align != 0 ? spec.align : default_align;
  const auto used = static_cast<int64_t>(prefix.size() + count_characters(body.bytes));
  const int64_t padding = std::max<int64_t>(spec.width - used, 0);
  const int64_t before = align == '<' ? 0 : align == '^' ? padding / 2 : padding;
  if (align == '=') out.append(prefix);
  for (int64_t i = 0; i < before; ++i) out.append(spec.fill, spec.fill_origin);
  if (align != '=') out.append(prefix);
  out.append(body);
  for (int64_t i = before; i < padding; ++i) out.append(spec.fill, spec.fill_origin);
}

void append_string(Text& out, TextView text, const Spec& spec) {
  if (spec.precision) text = text.substr(0, skip_characters(text.bytes, *spec.precision));
  append_padded(out, "", text, spec, '<');
}

// A number that came from a message could spell any character, so the result counts as content.
void append_character(Text& out, const Value& code, const Spec& spec) {
  append_padded(out, "", Value(encode_character(code.integer()), out.budget(), Origin::kContent).text(), spec, '>');
}

std::string integer_digits(uint64_t magnitude, const Spec& spec) {
  std::string digits = fmt::format(fmt::runtime(fmt::format("{{:{}}}", spec.type != 0 ? spec.type : 'd')), magnitude);
  const auto wanted = static_cast<size_t>(spec.precision.value_or(0));
  return digits.insert(0, std::max(wanted, digits.size()) - digits.size(), '0');
}

std::string float_digits(double magnitude, const Spec& spec, Budget& budget) {
  if (spec.type == 0 && spec.precision) fail("a float's precision without a type such as 'f' is not supported");
  if (spec.type == 0) return std::string(to_repr(Value(magnitude), budget).bytes());
  const bool percent = spec.type == '%';
  const std::string pattern =
      fmt::format("{{:{}.{}{}}}", spec.alternate ? "#" : "", spec.precision.value_or(6), percent ? 'f' : spec.type);
  return fmt::format(fmt::runtime(pattern), percent ? 100 * magnitude : magnitude) + (percent ? "%" : "");
}

void append_number(Text& out, const Value& number, const Spec& spec) {
  if (spec.precision > kMaxPrecision) fail("a precision is above the limit of {} digits", kMaxPrecision);
  const bool integral =
      spec.type == 0 ? !number.is(Type::kFloat) : std::string_view("dxXob").find(spec.type) != std::string_view::npos;
  const bool negative = std::signbit(number.number()) && !std::isnan(number.number());
  std::string prefix = negative ? "-" : spec.sign != 0 ? std::string(1, spec.sign) : "";
  std::string digits;
  if (integral) {
    const uint64_t bits = number.is(Type::kHugeInteger) ? number.huge_integer() : number.integer();
    digits = integer_digits(negative ? 0 - bits : bits, spec);
    if (spec.alternate && spec.type != 0 && spec.type != 'd') prefix += {'0', spec.type};
  } else {
    digits = float_digits(std::abs(number.number()), spec, out.budget());
  }
  if (spec.grouping != 0) {
    if (spec.fill == "0" || (integral && spec.type != 0 && spec.type != 'd')) {
      fail("grouping digits with zero padding or in another base is not supported");
    }
    for (size_t end = std::min(digits.find_first_not_of(kDigits), digits.size()); end > 3; end -= 3) {
      digits.insert(end - 3, 1, spec.grouping);
    }
  }
  out.budget().spend(digits.size());
  append_padded(out, prefix, Value(digits, out.budget()).text(), spec, '>');
}

// Reads what follows "%" or "%(key)".
Spec take_percent_spec(std::string_view& rest) {
  Spec spec{.align = '>'};
  bool zeros = false;
  while (const char flag = take_one_of(rest, "-+ #0")) {
    if (flag == '-') spec.align = '<';
    if (flag == '+' || (flag == ' ' && spec.sign == 0)) spec.sign = flag;
    if (flag == '#') spec.alternate = true;
    if (flag == '0') zeros = true;
  }
  spec.width = take_number(rest).value_or(0);
  if (take_one_of(rest, ".") != 0) spec.precision = take_number(rest).value_or(0);
  spec.type = take_one_of(rest, "diuxXoeEfFgGsrc");
  if (spec.type == 0) fail_unsupported("conversion", "%" + excerpt(rest, 4));
  if (spec.type == 'i' || spec.type == 'u') spec.type = 'd';
  if (zeros && spec.align == '>' && std::string_view("src").find(spec.type) == std::string_view::npos) {
    spec.fill = "0";
    spec.align = '=';
  }
  return spec;
}

void append_percent_field(Text& out, const Value& value, const Spec& spec) {
  if (spec.type == 's' || spec.type == 'r' || (spec.type == 'c' && value.is_string())) {
    append_string(out, (spec.type == 'r' ? to_repr(value, out.budget()) : to_string(value, out.budget())).text(), spec);
  } else if (spec.type == 'c') {
    append_character(out, value, spec);
  } else {
    const bool truncates = spec.type == 'd' && value.is(Type::kFloat);
    append_number(out, truncates ? Value(truncate_to_integer(value.number())) : value, spec);
  }
}

Spec parse_brace_spec(TextView text, bool for_number) {
  Spec spec;
  std::string_view rest = text.bytes;
  const size_t first = skip_characters(rest, 1);
  const bool has_fill = rest.find_first_of("<>^=", first) == first;
  if (has_fill) {
    spec.fill = take_prefix(rest, first);
    spec.fill_origin = text.origin(0);
  }
  spec.align = take_one_of(rest, "<>^=");
  if (take_one_of(rest, "-") == 0) spec.sign = take_one_of(rest, "+ ");
  spec.alternate = take_one_of(rest, "#") != 0;
  if (!has_fill && take_one_of(rest, "0") != 0) {
    spec.fill = "0";
    if (spec.align == 0 && for_number) spec.align = '=';
  }
  spec.width = take_number(rest).value_or(0);
  spec.grouping = take_one_of(rest, ",_");
  if (take_one_of(rest, ".") != 0) spec.precision = take_number(rest);
  spec.type = take_one_of(rest, for_number ? "dxXobceEfFgG%" : "s");
  if (!rest.empty()) fail("the format '{}' does not suit a {}", excerpt(text.bytes), for_number ? "number" : "string");
  return spec;
}

class BraceFormatter {
 public:
  BraceFormatter(const List& positional, const Dict& keywords, Budget& budget)
      : positional_(positional), keywords_(keywords), budget_(budget) {}

  // A field's format may hold fields itself, one level deep.
  Value format(const Value& pattern, bool nested) {
    const std::string_view bytes = pattern.bytes();
    budget_.spend(bytes.size() / 4);
    Text out(budget_);
    for (size_t at = 0; at < bytes.size();) {
      const size_t brace = std::min(bytes.find_first_of("{}", at), bytes.size());
      out.append(pattern.text().substr(at, brace - at));
      if (brace == bytes.size()) break;
      if (brace + 1 < bytes.size() && bytes[brace + 1] == bytes[brace]) {
        out.append(pattern.text().substr(brace, 1));
        at = brace + 2;
      } else {
        at = field_end(bytes, brace);
        append_field(out, pattern.substr(brace + 1, at - brace - 2), nested);
      }
    }
    return Value(std::move(out));
  }

 private:
  static size_t field_end(std::string_view bytes, size_t brace) {
    size_t open = 0;
    for (size_t at = brace; at < bytes.size() && bytes[brace] == '{'; ++at) {
      if (bytes[at] == '{') ++open;
      if (bytes[at] == '}' && --open == 0) return at + 1;
    }
    fail("the pattern '{}' has an unmatched '{}'", excerpt(bytes), bytes[brace]);
  }

  void append_field(Text& out, const Value& field, bool nested) {
    std::string_view rest = field.bytes();
    Value value = take_argument(rest);
    if (take_one_of(rest, "!") != 0) {
      const char conversion = take_one_of(rest, "rs");
      if (conversion == 0) fail_unsupported("conversion", field.bytes());
      value = conversion == 'r' ? to_repr(value, budget_) : to_string(value, budget_);
    }
    if (!rest.empty() && (take_one_of(rest, ":") == 0 || nested)) fail_unsupported("field", field.bytes());
    if (rest.empty()) {
      out.append(to_string(value, budget_).text());
      return;
    }
    const Value spec_text = format(field.substr(field.bytes().size() - rest.size()), true);
    const Spec spec = parse_brace_spec(spec_text.text(), value.is_number());
    if (!value.is_number()) {
      append_string(out, value.text(), spec);
    } else if (spec.type == 'c') {
      append_character(out, value, spec);
    } else {
      append_number(out, value, spec);
    }
  }

  // Reads "", "0" or "name", then any ".attribute" and "[key]".
  Value take_argument(std::string_view& rest) {
    Value value = find_argument(take_prefix(rest, rest.find_first_of(".[!:")));
    while (const char opener = take_one_of(rest, ".[")) {
      budget_.spend();
      const std::string_view key = take_prefix(rest, rest.find_first_of(opener == '.' ? ".[!:" : "]"));
      if (opener == '.') {
        value = get_attribute(value, key);
        continue;
      }
      if (take_one_of(rest, "]") == 0) fail("a field in the pattern lacks its ']'");
      const std::optional<int64_t> index = parse_integer(key, 10);
      value = get_item(value, index >= 0 ? Value(*index) : Value(key, budget_), budget_);
    }
    return value;
  }

  Value find_argument(std::string_view name) {
    if (name.find_first_not_of(kDigits) != std::string_view::npos) {
      const Value* value = keywords_.find(name);
      if (value == nullptr) fail("format() has no argument '{}'", excerpt(name));
      return *value;
    }
    const size_t index = name.empty() ? next_++ : *parse_integer(name, 10);
    if (index >= positional_.size()) fail("format() has no argument {}", index);
    return positional_[index];
  }

  const List& positional_;
  const Dict& keywords_;
  Budget& budget_;
  size_t next_ = 0;
};

void require_plain(const Value& pattern) {
  if (pattern.is_markup()) fail("formatting a string that is marked safe is not supported");
}

}  // namespace

Value format_percent(const Value& pattern, const Value& values, Budget& budget) {
  require_plain(pattern);
  const std::span<const Value> positional =
      values.is(Type::kTuple) ? std::span(values.list().begin(), values.list().size()) : std::span(&values, 1);
  size_t next = 0;
  Text out(budget);
  std::string_view rest = pattern.bytes();
  budget.spend(rest.size() / 4);
  while (true) {
    const size_t at = pattern.bytes().size() - rest.size();
    const size_t plain = take_prefix(rest, rest.find('%')).size();
    out.append(pattern.text().substr(at, plain));
    if (take_one_of(rest, "%") == 0) break;
    if (take_one_of(rest, "%") != 0) {
      out.append(pattern.text().substr(at + plain, 1));
    } else if (take_one_of(rest, "(") != 0) {
      const std::string_view key = take_prefix(rest, rest.find(')'));
      const Value* value = values.dict().find(key);
      if (take_one_of(rest, ")") == 0 || value == nullptr) fail("the pattern's key '{}' has no value", excerpt(key));
      append_percent_field(out, *value, take_percent_spec(rest));
    } else {
      if (next == positional.size()) fail("the pattern '{}' needs more values", excerpt(pattern.bytes()));
      append_percent_field(out, positional[next++], take_percent_spec(rest));
    }
  }
  const bool may_be_mapping = values.is(Type::kDict) || values.is(Type::kList) || values.is_undefined();
  if (next < positional.size() && !may_be_mapping)
    fail("the pattern '{}' has too many values", excerpt(pattern.bytes()));
  return Value(std::move(out));
}

Value format_braces(const Value& pattern, const List& positional, const Dict& keywords, Budget& budget) {
  require_plain(pattern);
  return BraceFormatter(positional, keywords, budget).format(pattern, false);
}

}  // namespace tovrin::jinja
