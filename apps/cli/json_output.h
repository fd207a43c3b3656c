#pragma once

#include <nlohmann/json.hpp>

#include <string>

#include "base/json.h"

namespace tovrin::cli {

// On one line, unless `indent` is given. Bytes that are not UTF-8, as in some file names, become U+FFFD.
inline std::string to_text(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tovrin::cli
