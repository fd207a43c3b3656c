// Forgets what was recorded of each GPU's kernels, and checks them again.
#include <algorithm>
#include <cstring>

#include "backends/device_records.h"
#include "base/os.h"
#include "base/string_utils.h"
#include "cli/json_output.h"
#include "cli/model_flags.h"
#include "cli/values.h"
#include "cli/version.h"
#include "plan/kernel_check.h"
#include "plan/race.h"

namespace tovrin::cli {
namespace {

struct DoctorFlags {
  ModelFlags model;
  bool json = false;
};

// Without a model, the formats that we can write stand for the rest.
void check_sample_kernels(const Backend& gpu, const Progress& progress) {
  constexpr size_t kSide = 256;
  const std::vector<float> weights = probe_floats(kSide * kSide, 1, -0.1F, 0.1F);
  const Tensor matrix{"sample", WeightFormat::F32, kSide, kSide, [&](size_t first, size_t count, std::byte* out) {
                        std::memcpy(out, &weights[first * kSide], count * kSide * sizeof(float));
                      }};
  std::vector<Kernel> kernels;
  std::ranges::copy_if(gpu.kernels(), std::back_inserter(kernels), [&](const Kernel& kernel) {
    const bool is_sampled = !kernel.format || kernel.format == WeightFormat::F16 || kernel.format == WeightFormat::Q4_0;
    return is_sampled && !gpu.records()->has_failed(kernel.name) && (kernel.needs & ~gpu.profile().features) == 0;
  });
  for (size_t i = 0; i < kernels.size(); ++i) {
    progress("checking kernels", i, kernels.size());
    record_verdict(gpu, kernels[i], {.matrix = converted(matrix, kernels[i].format.value_or(WeightFormat::F16))});
  }
}

// Right after a crash, the verdicts are kept: its kernel would end this run too, before there is a report.
Json examine_gpu(std::unique_ptr<Backend> gpu, const std::optional<Checkpoint>& checkpoint, const ModelOptions& options,
                 Console& console) {
  const DeviceProfile device = gpu->profile();
  const GpuProfile& limits = *device.gpu;
  constexpr std::array kKinds{"software", "integrated", "discrete"};
  Json json = {{"summary", describe(device)},         {"kind", kKinds.at(static_cast<size_t>(limits.kind))},
               {"workgroup_threads", limits.threads}, {"groups", limits.groups},
               {"buffer_bytes", limits.buffer_bytes}, {"earlier_faults", Json::object()}};
  DeviceRecords& records = *gpu->records();
  const auto faults = [&] {
    Json found = Json::object();
    for (const auto& [subject, fault] : records.verdicts()) {
      if (!fault.empty()) found[subject] = fault;
    }
    return found;
  };
  json["earlier_faults"] = faults();
  if (!records.found_crash()) records.forget_verdicts();
  records.forget_timings(kRaceTimings);

  std::optional<PlannedModel> planned;
  try {
    if (checkpoint) {
      planned.emplace(*checkpoint, options, std::move(gpu));
      while (check_kernels(planned->graph, *planned->backend, planned->plan, console.progress(), {})) planned->replan();
      json["plan"] = fmt::format("{} tokens of context on {}", planned->plan.limits.context, describe(planned->plan));
    } else {
      check_sample_kernels(*gpu, console.progress());
    }
  } catch (const DeviceError& error) {
    json["error"] = error.what();
  }
  json["faults"] = faults();
  json["kernels_passed"] = records.verdicts().size() - json["faults"].size();
  return json;
}

std::string doctor_text(const Json& json, const std::string& indent = "") {
  std::string text;
  for (const auto& [name, value] : json.items()) {
    if (value.is_object() && !value.empty()) {
      text += fmt::format("{}{}\n{}", indent, name, doctor_text(value, indent + "  "));
    } else {
      text += fmt::format("{}{}: {}\n", indent, name,
                          value.is_string()   ? value.get<std::string>()
                          : value.is_object() ? "none"
                                              : to_text(value));
    }
  }
  return text;
}

void doctor(const DoctorFlags& flags, Console& console) {
  std::optional<Checkpoint> checkpoint;
  if (!flags.model.name.empty())
    checkpoint = open_model(locate_model(flags.model.name, ModelParts::kAll, console), flags.model, console);
  ModelOptions options = flags.model.options;
  options.notify = [&console](std::string_view message) { console.note(message); };
  options.may_cut_steps = true;
  DeviceRequest request{"cpu", options.cpu_isa, options.threads, nullptr, options.notify, options.device_profile};
  const DeviceProfile cpu = open_backend(request)->profile();

  const BuildInfo build = build_info();
  Json report = {{"tovrin", fmt::format("{} ({}), built by {}", build.version, build.commit, build.compiler)},
                 {"system", os::description()},
                 {"cpu", fmt::format("{}, {} free", describe(cpu), format_bytes(cpu.memory_bytes))}};
  const Interrupts::Deferral so_that_no_crash_is_recorded(console.interrupts());
  if (checkpoint) {
    const WeightTotals weights = weight_totals(*checkpoint);
    report["model"] =
        fmt::format("{}, {}, {} parameters, mostly {}", checkpoint->name, checkpoint->settings.architecture,
                    format_parameters(weights.parameters), format_info(weights.format).name);
  }
  if (!flags.json) console.print(doctor_text(std::exchange(report, Json::object())));  // in case the driver crashes
  report["gpus"] = Json::object();
  for (const std::string& driver : gpu_driver_names()) {
    request.device = driver;
    try {
      size_t number = 0;
      for (std::unique_ptr<Backend>& gpu : open_gpus(request))
        report["gpus"][fmt::format("{}:{}", driver, number++)] =
            examine_gpu(std::move(gpu), checkpoint, options, console);
    } catch (const DeviceError& error) {
      report["driver_errors"][driver] = error.what();
    }
  }
  console.print(flags.json ? to_text(report, 2) + '\n' : doctor_text(report));
}

}  // namespace

Command doctor_command() {
  const auto flags = std::make_shared<DoctorFlags>();
  Command command{"doctor", "List devices, check their kernels, and print what a bug report needs",
                  model_flags(flags->model), [flags](Console& console) { doctor(*flags, console); }};
  std::erase_if(command.flags, [](const Flag& flag) { return flag.names.ends_with("--device"); });
  command.add({{"--json", "", "Print JSON", store(flags->json, true)}});
  return command;
}

}  // namespace tovrin::cli
