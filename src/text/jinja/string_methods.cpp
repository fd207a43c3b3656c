#include <algorithm>

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/formatting.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace tovrin::jinja {
namespace {

// What a method puts into a safe string is escaped.
Value fit_into(const Value& self, const Value& inserted, Budget& budget) {
  return self.is_markup() ? escape_html(inserted, budget) : inserted;
}

template <Side kSide>
Value strip_method(const Value& self, Arguments& arguments) {
  return strip(self, arguments.take("chars", Value()), kSide, arguments.budget);
}

template <Side kSide>
Value pad_method(const Value& self, Arguments& arguments) {
  const int64_t width = arguments.take("width").integer();
  return pad(self, width, arguments.take("fillchar", Value(" ", arguments.budget)), kSide, arguments.budget);
}

Value zfill(const Value& self, Arguments& arguments) {
  Budget& budget = arguments.budget;
  const int sign = self.bytes().starts_with('-') || self.bytes().starts_with('+') ? 1 : 0;
  const int64_t width = std::max<int64_t>(arguments.take("width").integer(), 0) - sign;
  const Value digits = pad(self.substr(sign), width, Value("0", budget), Side::kLeft, budget);
  return self.substr(0, sign).followed_by(digits.text(), budget);
}

template <CaseRule kRule>
Value case_method(const Value& self, Arguments& arguments) {
  return change_case(self, kRule, arguments.budget);
}

LetterCase capital_words(char32_t previous, char32_t /*current*/) {
  return is_cased(previous) ? LetterCase::kLower : LetterCase::kTitle;
}

LetterCase swapped(char32_t /*previous*/, char32_t current) {
  return is_lower(current) ? LetterCase::kUpper : LetterCase::kLower;
}

Value replace_method(const Value& self, Arguments& arguments) {
  const Value old_text = arguments.take("old");
  const Value new_text = fit_into(self, arguments.take("new"), arguments.budget);
  const int64_t count = arguments.take_integer("count", -1);
  return replace(self, old_text, new_text, count, arguments.budget).with_markup(self.is_markup());
}

Value join_method(const Value& self, Arguments& arguments) {
  const Items items(arguments.take("iterable"), arguments.budget);
  Text out(arguments.budget);
  for (const Value& item : items) {
    if (&item != items.begin()) out.append(self.text());
    out.append(fit_into(self, item, arguments.budget).text());
  }
  return Value(std::move(out)).with_markup(self.is_markup());
}

// The bytes of the first or last `separator` in `text`, or of a white-space character if it is None.
std::optional<std::pair<size_t, size_t>> find_separator(std::string_view text, const Value& separator, Side side,
                                                        Budget& budget) {
  if (!separator.is_none()) {
    const std::string_view needle = separator.bytes();
    if (needle.empty()) fail("the separator is empty");
    const size_t at = side == Side::kLeft ? find(text, needle, 0, budget) : find_last(text, needle, budget);
    return at == std::string_view::npos ? std::nullopt : std::optional(std::pair(at, at + needle.size()));
  }
  for (size_t seen = 0; seen < text.size();) {
    budget.spend();
    const Character next = side == Side::kLeft ? character_at(text, seen) : character_before(text, text.size() - seen);
    if (is_space(next.code)) return std::pair(next.begin, next.end);
    seen += next.size();
  }
  return std::nullopt;
}

template <Side kSide>
Value split(const Value& self, Arguments& arguments) {
  const Value separator = arguments.take("sep", Value());
  const int64_t limit = arguments.take_integer("maxsplit", -1);
  List parts(arguments.budget);
  Value rest = self;
  while (true) {
    if (separator.is_none()) rest = strip(rest, separator, kSide, arguments.budget);
    if (std::cmp_equal(parts.size(), limit)) break;
    const auto found = find_separator(rest.bytes(), separator, kSide, arguments.budget);
    if (!found) break;
    const Value before = rest.substr(0, found->first);
    const Value after = rest.substr(found->second);
    parts.push(kSide == Side::kLeft ? before : after);
    rest = kSide == Side::kLeft ? after : before;
  }
  if (!separator.is_none() || rest.is_true()) parts.push(rest);
  if (kSide == Side::kRight) parts.reverse();
  return Value(std::move(parts));
}

template <Side kSide>
Value partition(const Value& self, Arguments& arguments) {
  const Value separator = arguments.take("sep");
  if (!separator.is_string()) separator.fail_expecting("a string");
  const size_t edge = kSide == Side::kLeft ? self.bytes().size() : 0;
  const auto [begin, end] =
      find_separator(self.bytes(), separator, kSide, arguments.budget).value_or(std::pair(edge, edge));
  return Value(List(arguments.budget, {self.substr(0, begin), self.substr(begin, end - begin), self.substr(end)}),
               Type::kTuple);
}

// The bytes that the optional `start` and `end` arguments select, as a view into `self`. None if they cross.
std::optional<std::string_view> take_window(const Value& self, Arguments& arguments) {
  const Value start = arguments.take("start", Value());
  const Value end = arguments.take("end", Value());
  if (start.is_none() && end.is_none()) return self.bytes();
  const auto size = static_cast<int64_t>(length(self, arguments.budget));
  const auto resolve = [&](const Value& bound, int64_t fallback) {
    const int64_t index = bound.is_none() ? fallback : bound.integer();
    return index < 0 ? std::max<int64_t>(index + size, 0) : index;
  };
  if (resolve(start, 0) > std::min(resolve(end, size), size)) return std::nullopt;
  return get_slice(self, start, end, Value(), arguments.budget).bytes();
}

template <Side kSide, bool kMustFind>
Value find_method(const Value& self, Arguments& arguments) {
  const Value needle = arguments.take("sub");
  if (const std::optional<std::string_view> window = take_window(self, arguments)) {
    const size_t at = kSide == Side::kLeft ? find(*window, needle.bytes(), 0, arguments.budget)
                                           : find_last(*window, needle.bytes(), arguments.budget);
    const size_t skipped = window->data() - self.bytes().data();
    if (at != std::string_view::npos)
      return Value::from_unsigned(length(self.substr(0, skipped + at), arguments.budget));
  }
  if (kMustFind) fail("index() did not find '{}'", excerpt(needle.bytes()));
  return Value(-1);
}

Value count(const Value& self, Arguments& arguments) {
  const Value needle = arguments.take("sub");
  const std::optional<std::string_view> window = take_window(self, arguments);
  if (!window) return Value(0);
  arguments.budget.spend_on_bytes(window->size());
  if (needle.bytes().empty()) return Value::from_unsigned(count_characters(*window) + 1);
  int64_t matches = 0;
  for (size_t at = 0; (at = find(*window, needle.bytes(), at, arguments.budget)) != std::string_view::npos; ++matches) {
    at += needle.bytes().size();
  }
  return Value(matches);
}

bool has_affix(std::string_view text, const Value& affix, Side side, Budget& budget) {
  budget.spend_on_bytes(affix.bytes().size());
  return side == Side::kLeft ? text.starts_with(affix.bytes()) : text.ends_with(affix.bytes());
}

template <Side kSide>
Value test_affix(const Value& self, Arguments& arguments) {
  const Value affixes = arguments.take("affix");
  const std::optional<std::string_view> window = take_window(self, arguments);
  if (!window) return Value(false);
  if (!affixes.is(Type::kTuple)) return Value(has_affix(*window, affixes, kSide, arguments.budget));
  for (const Value& affix : affixes.list()) {
    if (has_affix(*window, affix, kSide, arguments.budget)) return Value(true);
  }
  return Value(false);
}

template <Side kSide>
Value remove_affix(const Value& self, Arguments& arguments) {
  const Value affix = arguments.take("affix");
  if (!has_affix(self.bytes(), affix, kSide, arguments.budget)) return self;
  const size_t size = affix.bytes().size();
  return self.substr(kSide == Side::kLeft ? size : 0, self.bytes().size() - size);
}

size_t count_matching(const Value& string, bool (*matches)(char32_t), Budget& budget) {
  const std::string_view text = string.bytes();
  budget.spend(text.size() / 4);
  size_t total = 0;
  for (Character character{0, 0, 0}; character.end < text.size();) {
    character = character_at(text, character.end);
    total += matches(character.code) ? 1 : 0;
  }
  return total;
}

// Whether there are characters in kScope, and all of them are in kClass.
template <bool (*kClass)(char32_t), bool (*kScope)(char32_t)>
Value all_in_class(const Value& self, Arguments& arguments) {
  const size_t matching = count_matching(self, kClass, arguments.budget);
  return Value(matching > 0 && matching == count_matching(self, kScope, arguments.budget));
}

bool is_any(char32_t /*code*/) { return true; }
bool is_alphanumeric(char32_t code) { return is_letter(code) || is_numeric(code); }

Value format_method(const Value& self, Arguments& arguments) {
  const List positional = arguments.take_positional();
  return format_braces(self, positional, arguments.take_keywords(), arguments.budget);
}

constexpr NamedBuiltin kMethods[] = {
    {"split", split<Side::kLeft>},
    {"rsplit", split<Side::kRight>},
    {"strip", strip_method<Side::kBoth>},
    {"lstrip", strip_method<Side::kLeft>},
    {"rstrip", strip_method<Side::kRight>},
    {"startswith", test_affix<Side::kLeft>},
    {"endswith", test_affix<Side::kRight>},
    {"removeprefix", remove_affix<Side::kLeft>},
    {"removesuffix", remove_affix<Side::kRight>},
    {"replace", replace_method},
    {"join", join_method},
    {"format", format_method},
    {"format_map",
     [](const Value& self, Arguments& arguments) {
       return format_braces(self, List(arguments.budget), arguments.take("mapping").dict(), arguments.budget);
     }},
    {"splitlines",
     [](const Value& self, Arguments& arguments) {
       return Value(split_lines(self, arguments.take_flag("keepends"), arguments.budget));
     }},
    {"partition", partition<Side::kLeft>},
    {"rpartition", partition<Side::kRight>},
    {"find", find_method<Side::kLeft, false>},
    {"rfind", find_method<Side::kRight, false>},
    {"index", find_method<Side::kLeft, true>},
    {"rindex", find_method<Side::kRight, true>},
    {"count", count},
    {"lower", case_method<all_lower>},
    {"upper", case_method<all_upper>},
    {"capitalize", case_method<capital_first>},
    {"title", case_method<capital_words>},
    {"swapcase", case_method<swapped>},
    {"ljust", pad_method<Side::kRight>},
    {"rjust", pad_method<Side::kLeft>},
    {"center", pad_method<Side::kBoth>},
    {"zfill", zfill},
    {"isspace", all_in_class<is_space, is_any>},
    {"isalpha", all_in_class<is_letter, is_any>},
    {"isalnum", all_in_class<is_alphanumeric, is_any>},
    {"isdecimal", all_in_class<is_decimal, is_any>},
    {"isdigit", all_in_class<is_decimal, is_any>},
    {"isnumeric", all_in_class<is_numeric, is_any>},
    {"islower", all_in_class<is_lower, is_cased>},
    {"isupper", all_in_class<is_upper, is_cased>},
    {"isascii",
     [](const Value& self, Arguments& arguments) {
       return Value(count_matching(self, [](char32_t code) { return code >= 0x80; }, arguments.budget) == 0);
     }},
};

}  // namespace

std::span<const NamedBuiltin> string_methods() { return kMethods; }

}  // namespace tovrin::jinja
