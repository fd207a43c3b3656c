#include <algorithm>

#include "backends/pack_cache.h"
#include "base/string_utils.h"
#include "cli/json_output.h"
#include "cli/model_flags.h"
#include "cli/values.h"
#include "engine/fit.h"
#include "hub/catalogue.h"
#include "hub/outline.h"

namespace tovrin::cli {
namespace {

struct ListFlags {
  bool available = false;
  bool json = false;
  std::string plan_flag;  // the last that was given
  ModelFlags model;
};

void list_cached(Console& console) {
  const HubSettings settings = HubSettings::from_environment();
  const std::vector<CachedModel> models = list_models(settings);
  const std::vector<CachedPack> packs = list_packs(default_pack_folder());
  if (models.empty() && packs.empty()) {
    return console.note(
        fmt::format("no models in {}. Get one with `tovrin pull org/repo`, or see `tovrin list --available`",
                    settings.cache.string()));
  }
  size_t width = 0;
  for (const CachedModel& model : models) width = std::max(width, model.name.size());
  for (const CachedPack& pack : packs) width = std::max(width, pack.name.size());
  for (const CachedModel& model : models) {
    console.print(fmt::format("{:<{}}  {:>10}{}{}\n", model.name, width, format_bytes(model.size_bytes),
                              model.short_name.empty() ? "" : "  " + model.short_name,
                              model.complete ? "" : "  (incomplete)"));
  }
  for (const CachedPack& pack : packs) {
    const std::string origin = pack.source.empty()
                                   ? "damaged"
                                   : "experts of " + pack.source.string() + (pack.is_orphan() ? ", which is gone" : "");
    console.print(fmt::format("{:<{}}  {:>10}  ({})\n", pack.name, width, format_bytes(pack.size_bytes), origin));
  }
}

struct Offer {
  CatalogueEntry entry;
  Fit fit;
  bool is_downloaded = false;
};

struct PlaceNames {
  const char* in_json;
  const char* in_table;
};

PlaceNames names_of(Fit::Place place) {
  switch (place) {
    case Fit::Place::kGpu:
      return {"gpu", "GPU"};
    case Fit::Place::kGpuAndCpu:
      return {"gpu_and_cpu", "GPU + CPU"};
    case Fit::Place::kCpu:
      return {"cpu", "CPU"};
    case Fit::Place::kExpertsOnDisk:
      return {"cpu_and_disk", "CPU + disk"};
    case Fit::Place::kNowhere:
      break;
  }
  return {"nowhere", "no"};
}

Json offers_json(const std::vector<Offer>& offers, const FitJudge& judge) {
  Json models = Json::array();
  for (const auto& [entry, fit, is_downloaded] : offers) {
    models.push_back({{"name", entry.name},
                      {"summary", entry.summary},
                      {"source", entry.source.text()},
                      {"container", entry.container},
                      {"architecture", entry.settings.architecture},
                      {"licence", entry.licence},
                      {"size_bytes", entry.size_bytes},
                      {"memory_bytes", fit.memory_bytes},
                      {"least_memory_bytes", fit.least_memory_bytes},
                      {"fits", fit.place != Fit::Place::kNowhere},
                      {"place", names_of(fit.place).in_json},
                      {"downloaded", is_downloaded}});
  }
  const DeviceProfile device = judge.device();
  return {{"device", device.backend},
          {"device_name", device.name},
          {"available_bytes", device.memory_bytes},
          {"context", judge.context()},
          {"models", models}};
}

std::string offers_table(const std::vector<Offer>& offers) {
  size_t name_width = 0;
  size_t licence_width = 0;
  for (const Offer& offer : offers) {
    name_width = std::max(name_width, offer.entry.name.size());
    licence_width = std::max(licence_width, offer.entry.licence.size());
  }
  std::string table;
  const auto add_row = [&](std::string_view name, std::string_view size, std::string_view memory,
                           std::string_view place, std::string_view licence, std::string_view summary) {
    table += fmt::format("{:<{}}  {:>10}  {:>10}  {:<10}  {:<{}}  {}\n", name, name_width, size, memory, place, licence,
                         licence_width, summary);
  };
  add_row("NAME", "SIZE", "MEMORY", "FITS", "LICENCE", "ABOUT");
  for (const auto& [entry, fit, is_downloaded] : offers) {
    add_row(entry.name, format_bytes(entry.size_bytes), format_bytes(fit.memory_bytes), names_of(fit.place).in_table,
            entry.licence, entry.summary + (is_downloaded ? " (downloaded)" : ""));
  }
  return table;
}

std::vector<Offer> judge_catalogue(const FitJudge& judge) {
  const std::vector<CachedModel> cached = list_models(HubSettings::from_environment());
  std::vector<Offer> offers;
  for (const CatalogueEntry& entry : catalogue()) {
    const auto copy = std::ranges::find(cached, entry.name, &CachedModel::short_name);
    offers.push_back({entry, judge.judge(outline_checkpoint(entry)), copy != cached.end() && copy->complete});
  }
  return offers;
}

FitJudge open_judge(ModelOptions options, Console& console) {
  options.notify = [&console](std::string_view message) { console.note(message); };
  const Interrupts::Deferral while_the_driver_loads(console.interrupts());
  return FitJudge(options);
}

void list_available(const ListFlags& flags, Console& console) {
  const FitJudge judge = open_judge(flags.model.options, console);
  console.interrupts().check();
  const DeviceProfile device = judge.device();
  if (!device.gpu && !flags.model.options.device_profile.empty()) {
    console.note("--device-profile has no effect: no GPU is in use");
  }
  const std::vector<Offer> offers = judge_catalogue(judge);
  if (flags.json) return console.print(to_text(offers_json(offers, judge), 2) + '\n');
  console.print(offers_table(offers));
  console.note(fmt::format("for a context of {} and the {} available on {}. Start one with `tovrin run NAME`",
                           judge.context(), format_bytes(device.memory_bytes), device.name));
}

void list(const ListFlags& flags, Console& console) {
  if (flags.available) return list_available(flags, console);
  if (flags.json) throw UsageError("--json needs --available");
  if (!flags.plan_flag.empty()) throw UsageError(flags.plan_flag + " needs --available");
  list_cached(console);
}

}  // namespace

Command list_command() {
  const auto flags = std::make_shared<ListFlags>();
  Command command{
      "list",
      "List the downloaded models and packs of experts, or the catalogue",
      {{"--available", "", "List the catalogue, and which of its models fit", store(flags->available, true)},
       {"--json", "", "Print the catalogue as JSON", store(flags->json, true)}},
      [flags](Console& console) { list(*flags, console); }};
  for (Flag& flag : plan_flags(flags->model)) {
    const std::string name(split(flag.names, ',').back());
    if (name == "--quantize" || name == "--cpu-isa") continue;
    flag.set = [flags, name, set = flag.set](const std::string& value) {
      set(value);
      flags->plan_flag = name;
    };
    command.flags.push_back(flag);
  }
  return command;
}

}  // namespace tovrin::cli
