#include "hub/catalogue.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/json.h"
#include "base/string_utils.h"

namespace tovrin {
namespace {

constexpr size_t kMostSlips = 2;
constexpr size_t kLeastFragment = 3;  // Fewer characters are a part of too many names.

size_t size_at(const Json& object, const char* key) { return object.at(key).get<size_t>(); }

ModelSettings read_shape(const Json& shape) {
  ModelSettings settings{.architecture = shape.at("architecture").get<std::string>(),
                         .layers = size_at(shape, "layers"),
                         .width = size_at(shape, "width"),
                         .feed_forward_width = shape.value("feed_forward_width", size_t{0}),
                         .heads = size_at(shape, "heads"),
                         .kv_heads = size_at(shape, "kv_heads"),
                         .head_dim = size_at(shape, "head_dim")};
  settings.rope.width = settings.window_rope.width = settings.head_dim;
  if (shape.contains("window_head_dim")) {
    settings.window_rope.width = size_at(shape, "window_head_dim");
    settings.window_heads = {settings.kv_heads, settings.window_rope.width};
  }
  settings.borrowing_layers = shape.value("borrowing_layers", size_t{0});
  settings.doubles_borrowers = shape.value("doubles_borrowers", false);
  settings.per_layer_width = shape.value("per_layer_width", size_t{0});
  if (const auto experts = shape.find("experts"); experts != shape.end()) {
    settings.experts = {size_at(*experts, "count"), size_at(*experts, "used"), size_at(*experts, "width"),
                        size_at(*experts, "shared_width")};
  }
  if (const auto net = shape.find("delta_net"); net != shape.end()) {
    settings.delta_net = {size_at(*net, "key_heads"), size_at(*net, "value_heads"), size_at(*net, "key_dim"),
                          size_at(*net, "value_dim"), size_at(*net, "taps")};
    settings.gated_attention = true;
  }
  // The layers between those with full attention have a window or a delta net.
  const size_t interval = shape.value("full_attention_interval", size_t{1});
  for (size_t layer = 1; layer <= settings.layers; ++layer) {
    const bool is_full = layer % interval == 0;
    settings.windows.push_back(is_full ? 0 : shape.value("window", size_t{0}));
    settings.is_recurrent.push_back(!is_full && shape.contains("delta_net"));
  }
  return settings;
}

CatalogueEntry read_catalogue_entry(const Json& model) {
  const auto text = [&](const char* key) { return model.at(key).get<std::string>(); };
  const std::optional<HubName> source = parse_hub_name(text("source"));
  if (!source) fail("the catalogue's {} has no valid source", text("name"));
  const Json& shape = model.at("shape");
  return {.name = text("name"),
          .source = *source,
          .container = text("container"),
          .summary = text("summary"),
          .licence = text("licence"),
          .size_bytes = model.at("size_bytes").get<uint64_t>(),
          .settings = read_shape(shape),
          .vocabulary = size_at(shape, "vocabulary"),
          .has_own_head = shape.at("own_head").get<bool>()};
}

// Publishers and other programs punctuate one model in many ways: "Gemma-3-4B", "gemma3:4b".
std::string without_punctuation(std::string_view name) {
  std::string letters = file_label(name);
  std::erase(letters, '-');
  return letters;
}

// Levenshtein's distance.
size_t count_slips(std::string_view typed, std::string_view name) {
  std::vector<size_t> row(name.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char c : typed) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (c == name[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::vector<CatalogueEntry> catalogue() {
  const Json document = parse_json(catalogue_json());
  std::vector<CatalogueEntry> models;
  for (const Json& model : document.at("models")) models.push_back(read_catalogue_entry(model));
  return models;
}

std::optional<HubName> expand_short_name(std::string_view text) {
  const std::string_view name = text.substr(0, text.find(':'));
  for (const CatalogueEntry& entry : catalogue()) {
    if (!equal_ignoring_case(name, entry.name)) continue;
    if (name == text) return entry.source;
    return parse_hub_name(entry.source.repository + std::string(text.substr(name.size())));
  }
  return {};
}

std::vector<std::string> similar_short_names(std::string_view text) {
  const std::string typed = without_punctuation(text);
  if (typed.size() < kLeastFragment) return {};
  std::vector<std::string> nearest;
  size_t least = kMostSlips;
  for (const CatalogueEntry& entry : catalogue()) {
    const std::string name = without_punctuation(entry.name);
    // One name within the other ranks as one slip, so that a name which differs only in punctuation stands alone.
    const bool overlaps = name.find(typed) != name.npos || typed.starts_with(name);
    const size_t slips = std::min(count_slips(typed, name), overlaps ? 1 : SIZE_MAX);
    if (slips < least) nearest.clear();
    least = std::min(least, slips);
    if (slips == least) nearest.push_back(entry.name);
  }
  return nearest;
}

}  // namespace tovrin
