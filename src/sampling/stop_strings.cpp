#include "sampling/stop_strings.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/error.h"

namespace tovrin {

void StopStrings::validate(const std::vector<std::string>& stops) {
  if (stops.size() > kMaxCount) fail("there are {} stop strings, but the limit is {}", stops.size(), kMaxCount);
  for (const std::string& stop : stops) {
    if (stop.empty() || stop.size() > kMaxBytes) {
      fail("a stop string must have from 1 to {} bytes, not {}", kMaxBytes, stop.size());
    }
  }
}

StopStrings::StopStrings(std::vector<std::string> stops) : stops_(std::move(stops)) {
  validate(stops_);
  std::ranges::sort(stops_, std::greater(), &std::string::size);
}

std::string StopStrings::push(std::string_view text) {
  if (stopped()) return "";
  for (const char byte : text) {
    held_ += byte;
    const auto match = std::ranges::find_if(stops_, [&](const std::string& stop) { return held_.ends_with(stop); });
    if (match != stops_.end()) {
      match_ = *match;
      held_.resize(held_.size() - match->size());
      return flush();
    }
  }

  std::string_view open = held_;
  const auto might_complete = [&](const std::string& stop) { return stop.starts_with(open); };
  while (!open.empty() && std::ranges::none_of(stops_, might_complete)) open.remove_prefix(1);
  std::string settled = held_.substr(0, held_.size() - open.size());
  held_.erase(0, settled.size());
  return settled;
}

std::string StopStrings::flush() { return std::exchange(held_, ""); }

}  // namespace tovrin
