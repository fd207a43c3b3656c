#include "hub/hub.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <optional>

#include "base/error.h"
#include "base/string_utils.h"
#include "formats/vision/image_encoder.h"
#include "hub/cache.h"
#include "hub/catalogue.h"
#include "hub/mnn_files.h"
#include "hub/names.h"
#include "hub/remote/download.h"

namespace tovrin {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPartialTag = "partial";

template <typename Work>
auto in_cache(std::string_view subject, Work work) {
  return with_subject(subject, [&] {
    try {
      return work();
    } catch (const fs::filesystem_error& error) {
      if (error.code() == std::errc::directory_not_empty) {
        fail("another program is using {}. End it and try again", error.path1().string());
      }
      fail("cannot use the cache at {}: {}. HF_HUB_CACHE names another folder", error.path1().string(),
           error.code().message());
    }
  });
}

// The address of a model's page, or of anything below it, holds the model's name.
void refuse_web_address(std::string_view address) {
  std::string_view rest = address;
  for (const std::string_view prefix : {"https://", "http://", "www."}) {
    if (rest.starts_with(prefix)) rest.remove_prefix(prefix.size());
  }
  if (!rest.starts_with("huggingface.co/") && !rest.starts_with("hf.co/")) return;
  rest.remove_prefix(rest.find('/') + 1);
  rest = rest.substr(0, rest.find_first_of("?#"));
  std::string name(rest.substr(0, rest.find('/', rest.find('/') + 1)));
  if (rest.ends_with(".gguf")) name += ":" + fs::path(rest).stem().string();
  if (parse_hub_name(name)) fail("{} is a web address. Name the model as {}", address, name);
}

bool has_model_extension(std::string_view name) {
  const std::string extension = to_lower(fs::path(name).extension().string());
  return extension == ".gguf" || extension == ".safetensors" || extension == ".json" || extension == ".bin";
}

std::optional<HubName> find_hub_name(std::string_view name) {
  refuse_web_address(name);
  const std::optional<HubName> parsed = parse_hub_name(name);
  return parsed ? parsed : expand_short_name(name);
}

// "Did you mean a or b? ", unless the name is near none or looks like a path.
std::string suggest_short_names(std::string_view name) {
  if (name.find('/') != name.npos || has_model_extension(name)) return "";
  const std::vector<std::string> names = similar_short_names(name);
  return names.empty() ? "" : fmt::format("Did you mean {}? ", fmt::join(names, " or "));
}

HubName require_hub_name(std::string_view name) {
  const std::optional<HubName> found = find_hub_name(name);
  if (!found) {
    fail(
        "\"{}\" is not the name of a model on the hub. {}Expected org/repo, org/repo:QUANT, or a name from "
        "`tovrin list --available`",
        name, suggest_short_names(name));
  }
  return *found;
}

// For messages, which show what a short name stands for.
std::string spelled_out(std::string_view name, const HubName& hub_name) {
  return name == hub_name.text() ? std::string(name) : fmt::format("{} ({})", name, hub_name.text());
}

template <typename Names>
uint64_t total_size(const Snapshot& snapshot, const Names& files) {
  uint64_t bytes = 0;
  for (const std::string& file : files) bytes += size_or_zero(snapshot.folder / file);
  return bytes;
}

bool has_all_weights(const Snapshot& snapshot) {
  if (!has_safetensors_model(snapshot.files)) return false;
  if (snapshot.files.contains(kWeightsFile)) return true;
  try {
    return std::ranges::includes(snapshot.files, read_shard_names(snapshot.folder / kWeightsIndexFile));
  } catch (const Error&) {
    return false;  // A download replaces a damaged index.
  }
}

bool has_mnn_files(const Snapshot& snapshot, ModelParts parts) {
  try {
    mnn_files(snapshot.files, parts, [&](const std::string& file) { return snapshot.folder / file; });
    return true;
  } catch (const Error&) {
    return false;  // A download adds what is missing and replaces damaged settings, or else says what is wrong.
  }
}

bool has_folder_model(const Snapshot& snapshot, ModelParts parts) {
  if (has_mnn_model(snapshot.files)) return has_mnn_files(snapshot, parts);
  return snapshot.files.contains(kTokenizerFile) && (parts == ModelParts::kText || has_all_weights(snapshot));
}

// Looks in older snapshots too: fetching one file moves main to a snapshot that lacks the others.
std::optional<fs::path> find_cached(const CachedRepository& repository, const HubName& name, ModelParts parts) {
  std::vector<Snapshot> snapshots = repository.snapshots();
  std::erase_if(snapshots, [](const Snapshot& snapshot) { return snapshot.other_branch; });
  std::vector<GgufModel> models;
  std::vector<fs::path> paths;
  for (const Snapshot& snapshot : snapshots) {
    if (parts == ModelParts::kImageEncoder) {
      if (const auto files = image_encoder_files(snapshot.files); !files.empty()) return snapshot.folder / files.back();
      continue;
    }
    if (name.quant.empty() && has_folder_model(snapshot, parts)) return snapshot.folder;
    std::set<std::string> newer_tags;
    for (const GgufModel& model : models) newer_tags.insert(model.tag);
    for (GgufModel& model : gguf_models(snapshot.files)) {
      if (!model.complete() || newer_tags.contains(model.tag)) continue;
      paths.push_back(snapshot.folder / model.files.front());
      models.push_back(std::move(model));
    }
  }
  const GgufModel* model = choose_gguf(models, name.quant);
  if (model == nullptr) return {};
  return paths[model - models.data()];
}

CachedModel download(const HubName& name, const HubSettings& settings, ModelParts parts, const Progress& progress) {
  if (settings.offline) fail("it has to be downloaded, but HF_HUB_OFFLINE is set. Unset that, or see `tovrin list`");
  if constexpr (TOVRIN_DOWNLOADS) {
    return download_model(name, settings, parts, progress ? progress : [](std::string_view, uint64_t, uint64_t) {});
  } else {
    fail("it has to be downloaded, but this build has no downloader. Run `hf download {}` first", name.repository);
  }
}

void list_repository(const HubSettings& settings, const std::string& name, std::map<std::string, CachedModel>& models) {
  const auto add = [&](const CachedModel& model) {
    CachedModel& listed = models.try_emplace(to_lower(model.name), model).first->second;
    if (model.complete && !listed.complete) listed = model;
  };
  const CachedRepository repository(settings.cache, name);
  const size_t count_before = models.size();
  for (const Snapshot& snapshot : repository.snapshots()) {
    if (snapshot.other_branch) continue;
    FileNames others = snapshot.files;
    for (const GgufModel& model : gguf_models(snapshot.files)) {
      add({name + ":" + model.tag, snapshot.folder / model.files.front(), total_size(snapshot, model.files),
           model.complete()});
      for (const std::string& file : model.files) others.erase(file);
    }
    if (has_safetensors_model(snapshot.files) || has_mnn_model(snapshot.files) ||
        snapshot.files.contains(kTokenizerFile)) {
      add({name, snapshot.folder, total_size(snapshot, others), has_folder_model(snapshot, ModelParts::kAll)});
    }
  }
  const uint64_t partial_bytes = repository.partial_bytes();
  if (partial_bytes == 0) return;
  const bool alone = models.size() == count_before;
  add({alone ? name : fmt::format("{}:{}", name, kPartialTag), repository.folder(), partial_bytes, false});
}

uint64_t remove_quant(const CachedRepository& repository, const std::string& quant) {
  std::vector<GgufModel> others;
  std::vector<fs::path> files;
  for (const Snapshot& snapshot : repository.snapshots()) {
    const std::vector<GgufModel> models = gguf_models(snapshot.files);
    const GgufModel* chosen = choose_gguf(models, quant);
    for (const GgufModel& model : models) {
      if (chosen == nullptr || model.stem != chosen->stem) {
        others.push_back(model);
        continue;
      }
      for (const std::string& file : model.files) files.push_back(snapshot.folder / file);
    }
  }
  if (files.empty()) {
    fail("it is not in the cache, which has {}{}", others.empty() ? "no GGUF" : describe_tags(others),
         repository.partial_bytes() > 0 ? ". To remove its unfinished downloads, end the name in :partial" : "");
  }
  for (const Snapshot& snapshot : others.empty() ? repository.snapshots() : std::vector<Snapshot>()) {
    for (const std::string& file : image_encoder_files(snapshot.files)) files.push_back(snapshot.folder / file);
  }
  return repository.remove_files(files);
}

// Empty if there is none.
fs::path cached_image_encoder(std::string_view name, const HubSettings& settings) {
  std::error_code ignored;
  const std::optional<HubName> hub_name = fs::exists(name, ignored) ? std::nullopt : find_hub_name(name);
  if (!hub_name) return {};
  return in_cache(name, [&] {
    const CachedRepository repository(settings.cache, hub_name->repository);
    return find_cached(repository, *hub_name, ModelParts::kImageEncoder).value_or(fs::path());
  });
}

}  // namespace

fs::path resolve_model(std::string_view name, const HubSettings& settings, ModelParts parts, const Progress& progress) {
  std::error_code error;
  if (fs::exists(name, error)) return name;
  const std::optional<HubName> hub_name = find_hub_name(name);
  if (!hub_name && error) fail("cannot read {}: {}", name, error.message());
  if (!hub_name || (hub_name->quant.empty() && has_model_extension(name))) {
    fail(
        "{}: no such file or folder. {}A model is a GGUF file, a Hugging Face folder, org/repo[:QUANT], or a name from "
        "`tovrin list --available`",
        name, suggest_short_names(name));
  }
  return in_cache(spelled_out(name, *hub_name), [&] {
    if (auto path = find_cached(CachedRepository(settings.cache, hub_name->repository), *hub_name, parts)) return *path;
    if (const fs::path folder = fs::path(name).parent_path();
        hub_name->quant.empty() && fs::is_directory(folder, error)) {
      fail("no such file or folder in {}. If it is a model on the hub, run `tovrin pull {}`", folder.string(), name);
    }
    return download(*hub_name, settings, parts, progress).path;
  });
}

void resolve_image_encoder(Checkpoint& model, std::string_view name, std::string_view mmproj,
                           const HubSettings& settings, const Progress& progress) {
  if (mmproj.empty()) return add_image_encoder(model, {}, cached_image_encoder(name, settings));
  add_image_encoder(model, resolve_model(mmproj, settings, ModelParts::kImageEncoder, progress));
}

CachedModel pull_model(std::string_view name, const HubSettings& settings, const Progress& progress) {
  const HubName hub_name = require_hub_name(name);
  return in_cache(spelled_out(name, hub_name), [&] {
    CachedModel model = download(hub_name, settings, ModelParts::kAll, progress);
    if (!cached_image_encoder(name, settings).empty())
      model.downloaded |= download(hub_name, settings, ModelParts::kImageEncoder, progress).downloaded;
    return model;
  });
}

std::vector<CachedModel> list_models(const HubSettings& settings) {
  std::map<std::string, CachedModel> by_name;
  in_cache("listing models", [&] {
    for (const std::string& name : CachedRepository::names_in(settings.cache)) list_repository(settings, name, by_name);
  });
  for (const CatalogueEntry& entry : catalogue()) {
    const auto model = by_name.find(to_lower(entry.source.text()));
    if (model != by_name.end()) model->second.short_name = entry.name;
  }
  std::vector<CachedModel> models;
  models.reserve(by_name.size());
  for (auto& [name, model] : by_name) models.push_back(std::move(model));
  return models;
}

uint64_t remove_model(std::string_view name, const HubSettings& settings) {
  const HubName hub_name = require_hub_name(name);
  return in_cache(spelled_out(name, hub_name), [&] {
    const CachedRepository repository(settings.cache, hub_name.repository);
    if (!fs::exists(repository.folder())) fail("it is not in the cache. `tovrin list` shows what is");
    if (equal_ignoring_case(hub_name.quant, kPartialTag)) return repository.remove_partials();
    return hub_name.quant.empty() ? repository.remove_all() : remove_quant(repository, hub_name.quant);
  });
}

}  // namespace tovrin
