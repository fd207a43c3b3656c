// Short names for good models. The data is catalogue.json, which the build compiles in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/model_settings.h"
#include "hub/names.h"

namespace tovrin {

struct CatalogueEntry {
  std::string name;  // In lower case, with no slash or colon.
  HubName source;
  std::string container;  // "GGUF", "safetensors" or "MNN"
  std::string summary;
  std::string licence;
  uint64_t size_bytes = 0;  // Of the download. For MNN it is the whole repository's, and so an upper bound.

  // What decides the memory that it needs. The settings hold only sizes.
  ModelSettings settings;
  size_t vocabulary = 0;
  bool has_own_head = false;  // Rather than one that is tied to the embedding.
};

// Smallest first.
std::vector<CatalogueEntry> catalogue();

// What "NAME" or "NAME:QUANT" stands for, in any letter case. The QUANT replaces the catalogue's own.
std::optional<HubName> expand_short_name(std::string_view text);

// The short names that `text` may be a slip for, or a part of. Empty if none is near.
std::vector<std::string> similar_short_names(std::string_view text);

// The text of catalogue.json.
std::string_view catalogue_json();

}  // namespace tovrin
