// The filters, tests, methods and global functions that a template can call.
#pragma once

#include <deque>
#include <span>
#include <string_view>

#include "text/jinja/arguments.h"
#include "text/jinja/value.h"

namespace tovrin::jinja {

// `self` is the value being filtered or tested, or the method's object.
using Builtin = Value (*)(const Value& self, Arguments& arguments);

struct NamedBuiltin {
  std::string_view name;
  Builtin call;
};

std::span<const NamedBuiltin> scalar_filters();
std::span<const NamedBuiltin> sequence_filters();
std::span<const NamedBuiltin> tests();
std::span<const NamedBuiltin> string_methods();

inline const NamedBuiltin* find_builtin(std::span<const NamedBuiltin> table, std::string_view name) {
  for (const NamedBuiltin& builtin : table) {
    if (builtin.name == name) return &builtin;
  }
  return nullptr;
}

inline const NamedBuiltin* find_filter(std::string_view name) {
  const NamedBuiltin* filter = find_builtin(scalar_filters(), name);
  return filter != nullptr ? filter : find_builtin(sequence_filters(), name);
}

inline const NamedBuiltin* find_test(std::string_view name) { return find_builtin(tests(), name); }

[[noreturn]] inline void fail_unsupported(std::string_view kind, std::string_view name) {
  fail("the {} '{}' is not supported", kind, excerpt(name));
}

inline Value bind_method(std::string_view name, const Value& self, Builtin method) {
  return Value(Function{name, [self, method](Arguments& arguments) { return method(self, arguments); }, self.depth()});
}

// Adds range, namespace, raise_exception and the rest. The namespaces that they make go into `namespaces`.
void add_global_functions(Dict& globals, std::deque<Dict>& namespaces);

}  // namespace tovrin::jinja
