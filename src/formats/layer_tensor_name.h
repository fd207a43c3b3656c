#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string_view>

namespace tovrin {

// "blk.12.attn_q.weight" is the part "attn_q.weight" of layer 12.
struct LayerTensorName {
  size_t layer = 0;
  std::string_view part;

  // None for a tensor outside the layers.
  static std::optional<LayerTensorName> parse(std::string_view name) {
    constexpr std::string_view kPrefix = "blk.";
    if (!name.starts_with(kPrefix)) return std::nullopt;
    size_t layer = 0;
    const char* const end = name.data() + name.size();
    const auto [dot, error] = std::from_chars(name.data() + kPrefix.size(), end, layer);
    if (error != std::errc() || dot == end || *dot != '.') return std::nullopt;
    return LayerTensorName{layer, {dot + 1, end}};
  }
};

}  // namespace tovrin
