// What the commands that take a model share: naming it, the flags that shape its plan, and loading it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "cli/command.h"
#include "cli/image_flags.h"
#include "engine/model.h"
#include "formats/model_limits.h"
#include "formats/recipe.h"
#include "formats/text_source.h"
#include "hub/hub.h"
#include "plan/planner.h"

namespace tovrin::cli {

struct ModelFlags {
  std::string name;
  std::optional<Recipe> quantize;
  ModelOptions options;
  SideFiles side_files;
};

// The first argument, and -m.
std::vector<Flag> model_name_flags(std::string& name);

// --config and --tokenizer.
std::vector<Flag> side_file_flags(SideFiles& files);

// Those, with --device, --device-profile, --cpu-isa, --quantize, -c and --memory.
std::vector<Flag> plan_flags(ModelFlags& flags);

// -t. Without it, `threads` stays 0.
Flag threads_flag(size_t& threads);
size_t threads_or_default(size_t threads);

// All of those, with -b, -ctk, -ctv, --snapshots and -ngl.
std::vector<Flag> model_flags(ModelFlags& flags);

// "Q4_K_M" and its like
Recipe parse_recipe(std::string_view text);

// "f16" or "q8_0"
WeightFormat parse_cache_format(std::string_view text);
std::string cache_format_name(WeightFormat format);

// A count, or SIZE_MAX for all of them.
size_t parse_gpu_layers(std::string_view text);

void require_model_name(const std::string& name);

// Downloads the model if need be.
std::filesystem::path locate_model(const std::string& name, ModelParts parts, Console& console);

// Applies --quantize, and says what was repaired and which flags will have no effect.
Checkpoint open_model(const std::filesystem::path& path, const ModelFlags& flags, Console& console,
                      const ImageFlags& images = {.is_blind = true});

// Plans a model whose notes go to the console, which must outlive it.
PlannedModel plan_model(const Checkpoint& checkpoint, ModelOptions options, Console& console);

// Ctrl-C waits for the driver, since a sudden exit would be taken for its crash.
std::shared_ptr<Model> load_model(PlannedModel planned, const Progress& progress, Console& console);

// `name` is what the user called the model at `path`.
TextAssets open_text(const std::filesystem::path& path, const std::string& name, const SideFiles& side_files);
TextSource open_text_source(const std::filesystem::path& path, const std::string& name, const SideFiles& side_files);

struct WeightTotals {
  WeightFormat format = WeightFormat::F32;
  size_t tensors = 0;
  uint64_t parameters = 0;
  uint64_t bytes = 0;
};

// For each format in use, those with the most parameters first.
std::vector<WeightTotals> totals_by_format(const Checkpoint& checkpoint);

// Over all formats, under the name of the commonest.
WeightTotals weight_totals(const Checkpoint& checkpoint);

// "134.52 M"
std::string format_parameters(uint64_t count);

// The plan's device, and what a GPU leaves to the CPU.
std::string describe(const Plan& plan);

}  // namespace tovrin::cli
