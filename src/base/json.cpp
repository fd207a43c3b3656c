#include "base/json.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace tovrin {

Json parse_json(std::string_view text) {
  const auto limit_depth = [](int depth, Json::parse_event_t, const Json&) {
    if (static_cast<size_t>(depth) > kMaxJsonDepth) fail("JSON is nested deeper than {} levels", kMaxJsonDepth);
    return true;
  };
  try {
    return Json::parse(text, limit_depth);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail("not valid JSON: {}", message.substr(message.find("] ") + 2, 200));
  }
}

}  // namespace tovrin
