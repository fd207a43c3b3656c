#include "cli/model_flags.h"

#include <algorithm>

#include "backends/backend.h"
#include "base/cores.h"
#include "base/string_utils.h"
#include "cli/values.h"

namespace tovrin::cli {
namespace {

// The readers advise downloading a damaged file again, which only `pull` does for a model in the cache.
template <typename Open>
auto with_repair_advice(const std::filesystem::path& path, const std::string& name, const SideFiles& side_files,
                        Open open) {
  try {
    return open(path, side_files);
  } catch (const Error& error) {
    const bool is_from_hub = path != name;
    if (!is_from_hub || to_lower(error.what()).find("download ") == std::string::npos) throw;
    fail("{}. To repair the cached copy, run `tovrin pull {}`", error.what(), name);
  }
}

}  // namespace

std::vector<Flag> model_name_flags(std::string& name) {
  const auto set_name = [&name](const std::string& value) {
    if (!name.empty()) fail("two models are named, '{}' and '{}'. A prompt goes after -p", name, value);
    name = value;
  };
  return {
      {"MODEL", "", "A GGUF or .mllm file, a Hugging Face or MNN folder, org/repo[:QUANT] on the hub, or a short name",
       set_name},
      {"-m,--model", "MODEL", "The same as the first argument", set_name}};
}

std::vector<Flag> side_file_flags(SideFiles& files) {
  return {{"--config", "FILE", "For a .mllm file: its config.json, if that is not beside it", store(files.config)},
          {"--tokenizer", "FILE", "Likewise, its tokenizer.json", store(files.tokenizer)}};
}

std::vector<Flag> plan_flags(ModelFlags& flags) {
  const auto isa_names = instruction_set_names();
  const auto profile_names = device_profile_names();
  Command all;
  all.add(side_file_flags(flags.side_files));
  all.add({
      {"-dev,--device", "NAME", "auto, cpu, vulkan[:N], opencl[:N] or reference", store(flags.options.device)},
      {"--device-profile", "NAME", "Use no more of a GPU than this one has",
       store_choice(flags.options.device_profile, {profile_names.begin(), profile_names.end()})},
      {"--cpu-isa", "NAME", "Use no more than this instruction set",
       store_choice(flags.options.cpu_isa, {isa_names.begin(), isa_names.end()})},
      {"--quantize", "FORMAT", "Convert float weights while loading, as `tovrin quantize` names them",
       [&flags](const std::string& value) { flags.quantize = parse_recipe(value); }},
      {"-c,--ctx-size", "N", "Tokens of context", store_count(flags.options.context, 0, kMaxContext)},
      {"--memory", "MIB", "Plan for this much memory, instead of what is available",
       [&flags](const std::string& value) { flags.options.memory_bytes = parse_count(value, 1, UINT32_MAX) << 20; }},
  });
  return all.flags;
}

Flag threads_flag(size_t& threads) {
  return {"-t,--threads", "N", "Threads; by default, one for each core", [&threads](const std::string& value) {
            threads = threads_or_default(value == "-1" ? 0 : parse_count(value, 0, kMaxThreads));
          }};
}

size_t threads_or_default(size_t threads) {
  return threads > 0 ? threads : std::min(default_thread_count(allowed_cpus()), kMaxThreads);
}

std::vector<Flag> model_flags(ModelFlags& flags) {
  Command all;
  all.add(model_name_flags(flags.name));
  all.add(plan_flags(flags));
  all.add({
      threads_flag(flags.options.threads),
      {"-b,--batch-size", "N", "Tokens in a step; 512 by default", store_count(flags.options.batch, 1, kMaxBatch)},
      {"-ctk,--cache-type-k", "TYPE", "Format of the cached keys: f16 or q8_0",
       [&flags](const std::string& value) { flags.options.key_format = parse_cache_format(value); }},
      {"-ctv,--cache-type-v", "TYPE", "Format of the cached values: f16 or q8_0",
       [&flags](const std::string& value) { flags.options.value_format = parse_cache_format(value); }},
      {"--snapshots", "N", "Earlier positions that recurrent or sliding-window state can return to",
       store_count(flags.options.snapshots, 1, kMaxSnapshots)},
      {"-ngl,--gpu-layers,--n-gpu-layers", "N", "The most layers on the GPU; by default, all that fit",
       [&flags](const std::string& value) { flags.options.gpu_layers = parse_gpu_layers(value); }},
  });
  return all.flags;
}

Recipe parse_recipe(std::string_view text) { return *find_recipe(parse_choice(text, recipe_names())); }

WeightFormat parse_cache_format(std::string_view text) { return *find_format(parse_choice(text, {"f16", "q8_0"})); }

std::string cache_format_name(WeightFormat format) { return to_lower(format_info(format).name); }

size_t parse_gpu_layers(std::string_view text) {
  return text == "all" || text == "auto" ? SIZE_MAX : parse_limit(text);
}

void require_model_name(const std::string& name) {
  if (name.empty()) throw UsageError("name a model, as the first argument or with -m");
}

std::filesystem::path locate_model(const std::string& name, ModelParts parts, Console& console) {
  require_model_name(name);
  return resolve_model(name, download_settings(), parts, console.progress(Console::Unit::kBytes));
}

Checkpoint open_model(const std::filesystem::path& path, const ModelFlags& flags, Console& console,
                      const ImageFlags& images) {
  Checkpoint checkpoint = with_repair_advice(path, flags.name, flags.side_files, open_checkpoint);
  prepare_for_images(checkpoint, flags.name, images, console.progress(Console::Unit::kBytes));
  for (const std::string& note : checkpoint.notes) console.note(note);
  if (flags.quantize && quantize_while_loading(checkpoint, *flags.quantize) == 0) {
    console.note(fmt::format("--quantize converted nothing: the model has no float matrix that {} would change",
                             flags.quantize->name));
  }
  note_long_context(checkpoint, flags.options.context, [&](std::string_view message) { console.note(message); });
  return checkpoint;
}

PlannedModel plan_model(const Checkpoint& checkpoint, ModelOptions options, Console& console) {
  options.notify = [&console](std::string_view message) { console.note(message); };
  options.may_cut_steps = true;
  const Interrupts::Deferral while_the_driver_loads(console.interrupts());
  PlannedModel planned(checkpoint, options);
  console.interrupts().check();
  if (!planned.plan.device.gpu) {
    if (options.gpu_layers > 0) console.note("-ngl has no effect: no GPU is in use");
    if (!options.device_profile.empty()) console.note("--device-profile has no effect: no GPU is in use");
  }
  return planned;
}

std::shared_ptr<Model> load_model(PlannedModel planned, const Progress& progress, Console& console) {
  std::optional<Interrupts::Deferral> deferral;
  if (planned.plan.device.gpu) deferral.emplace(console.interrupts());
  std::shared_ptr<Model> model = std::make_shared<Model>(std::move(planned), progress);
  console.interrupts().check();
  return model;
}

TextAssets open_text(const std::filesystem::path& path, const std::string& name, const SideFiles& side_files) {
  return with_repair_advice(path, name, side_files, open_text_assets);
}

TextSource open_text_source(const std::filesystem::path& path, const std::string& name, const SideFiles& side_files) {
  return with_repair_advice(path, name, side_files, read_text_source);
}

std::vector<WeightTotals> totals_by_format(const Checkpoint& checkpoint) {
  std::vector<WeightTotals> totals;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    auto total = std::ranges::find(totals, tensor.format, &WeightTotals::format);
    if (total == totals.end()) total = totals.insert(total, WeightTotals{tensor.format});
    total->tensors += 1;
    total->parameters += tensor.rows * tensor.columns;
    total->bytes += tensor.bytes();
  }
  std::ranges::stable_sort(totals, std::greater(), &WeightTotals::parameters);
  return totals;
}

WeightTotals weight_totals(const Checkpoint& checkpoint) {
  WeightTotals sum;
  for (const WeightTotals& total : totals_by_format(checkpoint)) {
    if (sum.tensors == 0) sum.format = total.format;
    sum.tensors += total.tensors;
    sum.parameters += total.parameters;
    sum.bytes += total.bytes;
  }
  return sum;
}

std::string format_parameters(uint64_t count) {
  const double millions = static_cast<double>(count) / 1e6;
  return millions < 1000 ? fmt::format("{:.2f} M", millions) : fmt::format("{:.2f} B", millions / 1000);
}

std::string describe(const Plan& plan) {
  if (plan.relay) {
    return fmt::format("{}, with {} left to {}", describe(plan.device),
                       plan.relay_reads_prompts ? "prompts" : "replies", describe(plan.relay->device));
  }
  if (!plan.host) return describe(plan.device);
  return fmt::format("{}, with {} of weights left to {}", describe(plan.device),
                     format_bytes(plan.host->memory.weight_bytes), describe(plan.host->device));
}

}  // namespace tovrin::cli
