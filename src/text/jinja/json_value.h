#pragma once

#include "base/json.h"
#include "text/jinja/value.h"

namespace tovrin::jinja {

// What Python's json.loads would give. Every string and key counts as content.
Value from_json(const Json& json, Budget& budget);

}  // namespace tovrin::jinja
