// The global functions of Jinja, and the two that transformers adds.
#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "base/local_time.h"
#include "text/jinja/builtins.h"
#include "text/jinja/printing.h"

namespace tovrin::jinja {
namespace {

constexpr size_t kMaxRange = 100'000;  // that of Jinja's sandbox

Value range(Arguments& arguments) {
  int64_t start = 0;
  int64_t stop = arguments.take("stop").integer();
  if (arguments.has_positional()) start = std::exchange(stop, arguments.take("stop").integer());
  const int64_t step = arguments.take_integer("step", 1);
  if (step == 0) fail("a range's step cannot be zero");
  List numbers(arguments.budget);
  for (int64_t number = start; step > 0 ? number < stop : number > stop;) {
    if (numbers.size() == kMaxRange) fail("a range is longer than the limit of {} numbers", kMaxRange);
    numbers.push(Value(number));
    if (__builtin_add_overflow(number, step, &number)) break;
  }
  return Value(std::move(numbers), Type::kRange);
}

// The arguments of Python's dict(): a dict or pairs, then keywords.
Dict take_entries(Arguments& arguments) {
  const Value source = arguments.has_positional() ? arguments.take("entries") : Value(List(arguments.budget));
  source.require_defined();
  Dict entries = source.is(Type::kDict) ? source.dict().copy() : Dict(arguments.budget);
  if (!source.is(Type::kDict)) {
    for (const Value& item : Items(source, arguments.budget)) {
      const Items pair(item, arguments.budget);
      if (pair.size() != 2) fail("expected a key and a value, found {} items", pair.size());
      entries.set(pair[0], pair[1]);
    }
  }
  for (const auto& [name, value] : arguments.take_keywords()) entries.set(name, value);
  return entries;
}

Value joiner(Arguments& arguments) {
  const Value separator = arguments.take("sep", Value(", ", arguments.budget));
  auto next = [separator, used = false](Arguments& call) mutable {
    return std::exchange(used, true) ? separator : Value("", call.budget);
  };
  return Value(Function{"joiner", std::move(next), separator.depth()});
}

// Keeps its state in `state`, a new namespace.
Value cycler(Arguments& arguments, Dict& state) {
  const Value items(arguments.take_positional(), Type::kTuple);
  if (!items.is_true()) fail("cycler() needs something to cycle through");
  const auto move_to = [&state, items](size_t position) {
    state.set("pos", Value::from_unsigned(position % items.list().size()));
    state.set("current", items.list()[position % items.list().size()]);
  };
  const auto next = [&state, move_to](Arguments&) {
    Value current = *state.find("current");
    move_to(static_cast<size_t>(state.find("pos")->integer()) + 1);
    return current;
  };
  const auto reset = [move_to](Arguments&) {
    move_to(0);
    return Value();
  };
  move_to(0);
  state.set("next", Value(Function{"next", next, items.depth()}));
  state.set("reset", Value(Function{"reset", reset, items.depth()}));
  return Value::namespace_of(state);
}

Value raise_exception(Arguments& arguments) {
  constexpr size_t kMaxMessageBytes = 1000;
  const Value message = to_string(arguments.take("message"), arguments.budget);
  fail("the template refuses this conversation: {}", excerpt(message.bytes(), kMaxMessageBytes));
}

Value strftime_now(Arguments& arguments) {
  const Value pattern = arguments.take("format");
  const TextView text = pattern.text();
  const std::tm now = local_time();
  Text out(arguments.budget);
  for (size_t at = 0; at < text.size();) {
    const size_t percent = std::min(text.bytes.find('%', at), text.size());
    out.append(text.substr(at, percent - at));
    if (percent == text.size()) break;
    const std::string directive(text.bytes.substr(percent, text.bytes.substr(percent).starts_with("%-") ? 3 : 2));
    at = percent + directive.size();
    // Python's datetime.now() has no time zone.
    if (directive == "%z" || directive == "%Z") continue;
    const size_t letter = directive.find_first_of("aAbBcCdDeFgGhHIjmMnprRStTuUVwWxXyY%", 1);
    if (letter != directive.size() - 1) fail_unsupported("date format", directive);
    // strftime() would follow the host program's locale, and on Windows it lacks half of the letters.
    const std::string padded = fmt::format(fmt::runtime(std::string("{:%") + directive.back() + '}'), now);
    std::string_view field = padded;
    while (directive.size() == 3 && field.size() > 1 && (field[0] == '0' || field[0] == ' ')) field.remove_prefix(1);
    arguments.budget.spend(field.size());
    out.append(field, text.origin(percent));
  }
  return Value(std::move(out));
}

}  // namespace

void add_global_functions(Dict& globals, std::deque<Dict>& namespaces) {
  const auto add = [&](std::string_view name, std::function<Value(Arguments&)> call) {
    globals.set(name, Value(Function{name, std::move(call)}));
  };
  add("range", range);
  add("dict", [](Arguments& arguments) { return Value(take_entries(arguments)); });
  add("namespace",
      [&](Arguments& arguments) { return Value::namespace_of(namespaces.emplace_back(take_entries(arguments))); });
  add("cycler", [&](Arguments& arguments) { return cycler(arguments, namespaces.emplace_back(arguments.budget)); });
  add("joiner", joiner);
  add("lipsum", [](Arguments&) -> Value { fail_unsupported("function", "lipsum"); });
  add("raise_exception", raise_exception);
  add("strftime_now", strftime_now);
}

}  // namespace tovrin::jinja
