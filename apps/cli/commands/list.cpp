#include <algorithm>

#include "base/string_utils.h"
#include "cli/command.h"
#include "hub/hub.h"

namespace tovrin::cli {
namespace {

void list(Console& console) {
  const HubSettings settings = HubSettings::from_environment();
  const std::vector<CachedModel> models = list_models(settings);
  if (models.empty()) {
    return console.note(fmt::format("no models in {}. Get one with `tovrin pull org/repo`", settings.cache.string()));
  }
  size_t width = 0;
  for (const CachedModel& model : models) width = std::max(width, model.name.size());
  for (const CachedModel& model : models) {
    console.print(fmt::format("{:<{}}  {:>10}{}\n", model.name, width, format_bytes(model.size_bytes),
                              model.complete ? "" : "  (incomplete)"));
  }
}

}  // namespace

Command list_command() { return {"list", "List the downloaded models", {}, list}; }

}  // namespace tovrin::cli
