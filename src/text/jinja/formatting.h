// Python's two ways of filling in a pattern.
#pragma once

#include "text/jinja/value.h"

namespace tovrin::jinja {

// pattern % values
Value format_percent(const Value& pattern, const Value& values, Budget& budget);
// pattern.format(*positional, **keywords)
Value format_braces(const Value& pattern, const List& positional, const Dict& keywords, Budget& budget);

}  // namespace tovrin::jinja
