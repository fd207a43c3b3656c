#include "engine/planned_model.h"

#include "backends/relay_executor.h"
#include "base/cores.h"
#include "base/string_utils.h"
#include "engine/image_encoding.h"
#include "formats/reader_support.h"
#include "models/models.h"
#include "plan/race.h"

namespace tovrin {
namespace {

constexpr double kLeastRelayGain = 1.15;  // that is worth a second copy of the weights

Graph record_graph(const Checkpoint& checkpoint, const ModelOptions& options) {
  for (const WeightFormat format : {options.key_format, options.value_format}) {
    if (format != WeightFormat::F16 && format != WeightFormat::Q8_0) {
      fail("the attention cache cannot be kept in {}. Use F16 or Q8_0", format_info(format).name);
    }
  }
  Graph graph = record_graph(checkpoint);
  for (AttentionState& state : graph.states) {
    state.key_format = options.key_format;
    state.value_format = options.value_format;
  }
  return graph;
}

// None for a checkpoint that was made in memory.
std::optional<PackSource> pack_source(const Checkpoint& checkpoint) {
  std::error_code error;
  const std::filesystem::path path = canonical(checkpoint.path, error);
  if (error || checkpoint.files.empty()) return std::nullopt;
  return PackSource{checkpoint.name, path, checkpoint.files};
}

// A context that we choose is no longer than the CPU could take over, if it could take the model at all.
PlanRequest within_reach_of_the_cpu(const Graph& graph, const Backend& cpu, PlanRequest request) {
  if (request.limits.context > 0) return request;
  const Plan plan = make_plan(graph, cpu, {.limits = request.limits, .trained_context = request.trained_context});
  if (plan.fits()) request.trained_context = plan.limits.context;
  return request;
}

// More threads than cores would only wait for each other.
ModelOptions with_preferences(ModelOptions options, const Preferences& preferences) {
  if (options.context == 0) options.context = preferences.context;
  if (options.threads == 0 && preferences.threads > 0) {
    options.threads = std::min(preferences.threads, default_thread_count(allowed_cpus()));
  }
  return options;
}

// Null if the preference does not count, or cannot be met.
std::unique_ptr<Backend> open_preferred(const Preferences& preferences, const ModelOptions& options,
                                        DeviceRequest request) {
  const bool is_users_choice = !options.device.empty() || options.gpu_layers || !options.device_profile.empty();
  if (is_users_choice || preferences.device.empty() || preferences.device == "auto") return nullptr;
  request.device = preferences.device;
  if (request.device == "cpu") return open_backend(request);
  try {
    return open_backend(request);
  } catch (const Error&) {
    if (options.notify) {
      options.notify(
          fmt::format("the model's settings ask for the device {}, which is not here, so the fastest one is used",
                      quote(request.device)));
    }
    return nullptr;
  }
}

}  // namespace

PlannedModel::PlannedModel(const Checkpoint& checkpoint, const ModelOptions& given)
    : graph(record_graph(checkpoint, given)) {
  const ModelOptions options = with_preferences(given, checkpoint.preferences);
  DeviceRequest device{options.device, options.cpu_isa, options.threads,
                       &graph,         options.notify,  options.device_profile};
  backend = open_preferred(checkpoint.preferences, options, device);
  if (!backend) {
    const bool is_auto = options.device.empty() || equal_ignoring_case(options.device, "auto");
    if (is_auto) device.device = options.gpu_layers == 0 ? "cpu" : "auto";
    takes_the_faster = is_auto && !options.gpu_layers && options.device_profile.empty();
    backend = open_backend(device);
  }
  start(checkpoint, options);
}

PlannedModel::PlannedModel(const Checkpoint& checkpoint, const ModelOptions& options, std::unique_ptr<Backend> device)
    : graph(record_graph(checkpoint, options)), backend(std::move(device)) {
  start(checkpoint, options);
}

void PlannedModel::start(const Checkpoint& checkpoint, const ModelOptions& options) {
  notify = options.notify;
  request = {.limits = {options.context, options.batch, options.outputs, options.sequences, options.snapshots,
                        options.contexts},
             .trained_context = checkpoint.settings.trained_context,
             .memory_bytes = options.memory_bytes,
             .source = pack_source(checkpoint),
             .pack_folder = options.pack_folder.empty() ? default_pack_folder() : options.pack_folder,
             .gpu_layers = options.gpu_layers.value_or(SIZE_MAX),
             .may_cut_steps = options.may_cut_steps};
  if (backend->profile().gpu) host = open_backend({"cpu", options.cpu_isa, options.threads, &graph, notify});
  if (options.gpu_layers == 0) leave_gpu();
  images = std::make_shared<ImageStore>(checkpoint);
  given_options = options;
  if (const Checkpoint* encoder = images->encoder()) {
    request.kept_bytes = image_encoder_bytes(*encoder);
    request.limits.batch = std::max(options.batch, encoder->settings.vision.tokens() + options.sequences - 1);
  }
  replan();
  if (plan.fits() || request.limits.batch == options.batch) return;
  request.limits.batch = options.batch;  // Text alone may still fit.
  replan();
}

void PlannedModel::replan() {
  if (host) {
    const PlanRequest gpu_request = within_reach_of_the_cpu(graph, *host, request);
    if (std::optional<Plan> shared = make_gpu_plan(graph, *backend, *host, gpu_request)) {
      plan = std::move(*shared);
      if (keeps_gpu(gpu_request)) return;
    } else if (notify) {
      notify(fmt::format("{} has too little memory or too few working kernels for this model, so the CPU runs it",
                         backend->profile().name));
    }
    leave_gpu();
  }
  plan = make_plan(graph, *backend, request);
}

// Follows the result of the race, if there is one. May give the plan a relay.
bool PlannedModel::keeps_gpu(const PlanRequest& gpu_request) {
  const std::optional<RaceResult> race = takes_the_faster ? recorded_race(graph, plan, *backend, *host) : std::nullopt;
  if (!race) return true;
  if (plan.limits.batch > kMostReplyRows &&
      race->on_both() * kLeastRelayGain < std::min(race->on_gpu(), race->on_cpu())) {
    if (std::optional<Plan> both = make_relay_plan(graph, *backend, *host, gpu_request)) {
      plan = std::move(*both);
      plan.relay_reads_prompts = race->cpu.prompt < race->gpu.prompt;
      return true;
    }
  }
  if (race->on_gpu() <= race->on_cpu()) return true;
  const Plan alone = make_plan(graph, *host, request);
  return !alone.fits() || alone.pack;
}

bool PlannedModel::race(const Progress& progress) {
  if (!takes_the_faster || !host || plan.relay || recorded_race(graph, plan, *backend, *host)) return false;
  const std::optional<RaceResult> result = run_race(graph, plan, *backend, *host, progress);
  if (!result) return false;
  record_race(graph, plan, *backend, *host, *result);
  const std::string name = backend->profile().name;
  replan();
  if (notify && (!host || plan.relay)) {
    notify(fmt::format("{} reads prompts at {:.2g} times the CPU's speed, and writes replies at {:.2g}. So {}", name,
                       result->cpu.prompt / result->gpu.prompt, result->cpu.reply / result->gpu.reply,
                       host ? "they take turns" : "the CPU runs this model"));
  }
  return true;
}

void note_long_context(const Checkpoint& checkpoint, size_t context, const Notify& notify) {
  const size_t trained = checkpoint.settings.trained_context;
  if (context > trained)
    notify(fmt::format("the model was trained on {} tokens of context, and may answer badly beyond them", trained));
}

void PlannedModel::leave_gpu() {
  if (!host) return;
  former_gpu_ = std::exchange(backend, std::move(host));
  request.barred_kernels.clear();
}

}  // namespace tovrin
