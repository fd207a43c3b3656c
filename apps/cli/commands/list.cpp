#include <algorithm>

#include "backends/pack_cache.h"
#include "base/string_utils.h"
#include "cli/command.h"
#include "hub/hub.h"

namespace tovrin::cli {
namespace {

void list(Console& console) {
  const HubSettings settings = HubSettings::from_environment();
  const std::vector<CachedModel> models = list_models(settings);
  const std::vector<CachedPack> packs = list_packs(default_pack_folder());
  if (models.empty() && packs.empty()) {
    return console.note(fmt::format("no models in {}. Get one with `tovrin pull org/repo`", settings.cache.string()));
  }
  size_t width = 0;
  for (const CachedModel& model : models) width = std::max(width, model.name.size());
  for (const CachedPack& pack : packs) width = std::max(width, pack.name.size());
  for (const CachedModel& model : models) {
    console.print(fmt::format("{:<{}}  {:>10}{}\n", model.name, width, format_bytes(model.size_bytes),
                              model.complete ? "" : "  (incomplete)"));
  }
  for (const CachedPack& pack : packs) {
    const std::string origin = pack.source.empty()
                                   ? "damaged"
                                   : "experts of " + pack.source.string() + (pack.is_orphan() ? ", which is gone" : "");
    console.print(fmt::format("{:<{}}  {:>10}  ({})\n", pack.name, width, format_bytes(pack.size_bytes), origin));
  }
}

}  // namespace

Command list_command() { return {"list", "List the downloaded models, and packs of experts", {}, list}; }

}  // namespace tovrin::cli
