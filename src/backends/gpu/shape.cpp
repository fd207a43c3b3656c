#include "backends/gpu/shape.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace tovrin::gpu {

void Shape::apply_to(Constants& constants) const {
  constants.threads = threads;
  constants.lanes = lanes;
  constants.teams = teams;
  constants.depth = depth;
  constants.tiles = tiles;
  constants.tokens = tokens;
  constants.fused = fused;
}

std::string Shape::name() const {
  const std::pair<std::string_view, uint32_t> fields[] = {{"lanes", lanes},  {"teams", teams},   {"depth", depth},
                                                          {"tiles", tiles},  {"tokens", tokens}, {"fused", fused},
                                                          {"spread", spread}};
  std::string text = fmt::format("threads {}", threads);
  for (const auto& [field, value] : fields) {
    if (value > 0) text += fmt::format(" {} {}", field, value);
  }
  return text;
}

const Choice& ShapeChooser::look_up(const std::string& key, const std::function<std::vector<Shape>()>& list_shapes) {
  if (const auto known = choices_.find(key); known != choices_.end()) return known->second;
  Choice choice{key};
  for (const Shape& shape : list_shapes()) {
    if (std::ranges::count(choice.shapes, shape) == 0) choice.shapes.push_back(shape);
  }
  if (const auto timed = timings_.find(key); timed != timings_.end() && !choice.shapes.empty()) {
    choice.winner = *std::ranges::min_element(choice.shapes, {}, [&](const Shape& shape) {
      const auto time = timed->second.find(shape.name());
      return time == timed->second.end() ? HUGE_VAL : time->second;
    });
  }
  return choices_[key] = std::move(choice);
}

}  // namespace tovrin::gpu
