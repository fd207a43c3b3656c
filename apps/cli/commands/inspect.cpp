#include <fmt/ranges.h>

#include <algorithm>

#include "base/string_utils.h"
#include "cli/json_output.h"
#include "cli/model_flags.h"
#include "cli/values.h"

namespace tovrin::cli {
namespace {

struct InspectFlags {
  ModelFlags model;
  bool json = false;
};

// With a float's own digits: 1e-06, where widening gives 9.999999974752427e-07.
Json number(float value) { return std::strtod(fmt::format("{}", value).c_str(), nullptr); }

Json rope_json(const RopeSettings& rope) {
  Json json;
  json["width"] = rope.width;
  json["base"] = number(rope.base);
  if (!rope.divisors.empty()) json["largest_divisor"] = number(std::ranges::max(rope.divisors));
  if (rope.yarn.factor != 1) json["yarn_factor"] = number(rope.yarn.factor);
  if (rope.magnitude != 1) json["magnitude"] = number(rope.magnitude);
  return json;
}

Json settings_json(const Checkpoint& checkpoint) {
  const ModelSettings& settings = checkpoint.settings;
  Json json;
  json["architecture"] = settings.architecture;
  json["layers"] = settings.layers;
  json["width"] = settings.width;
  if (settings.feed_forward_width > 0) json["feed_forward_width"] = settings.feed_forward_width;
  json["heads"] = settings.heads;
  json["kv_heads"] = settings.kv_heads;
  json["head_dim"] = settings.head_dim;
  json["vocabulary"] = checkpoint.tensors.at("token_embd.weight").rows;
  json["trained_context"] = settings.trained_context;
  json["norm_epsilon"] = number(settings.norm_epsilon);
  json["attention_scale"] = number(settings.attention_scale);
  if (settings.gated_attention) json["gated_attention"] = true;
  if (settings.logit_softcap != 0) json["logit_softcap"] = number(settings.logit_softcap);
  json["rope"] = rope_json(settings.rope);
  if (const auto windowed = std::ranges::count_if(settings.windows, [](size_t window) { return window > 0; })) {
    json["window"] = std::ranges::max(settings.windows);
    json["windowed_layers"] = windowed;
    json["window_rope"] = rope_json(settings.window_rope);
    if (const auto& heads = settings.window_heads)
      json["window_heads"] = {{"kv_heads", heads->count}, {"head_dim", heads->dim}};
  }
  if (settings.keys_are_values) json["keys_are_values"] = true;
  if (settings.borrowing_layers > 0) {
    json["borrowing_layers"] = {{"count", settings.borrowing_layers},
                                {"feed_forward_width", settings.dense_width(settings.layers - 1)}};
  }
  if (settings.per_layer_width > 0) json["per_layer_width"] = settings.per_layer_width;
  if (const ExpertSettings& experts = settings.experts; experts.count > 0) {
    json["experts"] = {{"count", experts.count},
                       {"used", experts.used},
                       {"width", experts.width},
                       {"shared_width", experts.shared_width},
                       {"normalize", experts.normalize}};
  }
  if (const auto recurrent = std::ranges::count(settings.is_recurrent, true)) {
    const DeltaNetSettings& net = settings.delta_net;
    json["recurrent_layers"] = recurrent;
    json["delta_net"] = {{"key_heads", net.key_heads},
                         {"value_heads", net.value_heads},
                         {"key_dim", net.key_dim},
                         {"value_dim", net.value_dim},
                         {"taps", net.taps}};
  }
  return json;
}

// blk.2 comes before blk.10.
std::vector<const Tensor*> in_layer_order(const Checkpoint& checkpoint) {
  std::vector<const Tensor*> tensors;
  tensors.reserve(checkpoint.tensors.size());
  for (const auto& [name, tensor] : checkpoint.tensors) tensors.push_back(&tensor);
  std::ranges::stable_sort(tensors, {}, [](const Tensor* tensor) {
    return tensor->name.starts_with("blk.") ? tensor->name.find('.', 4) : 0;
  });
  return tensors;
}

// [rows, columns], or [experts, rows, columns] for a stack of experts.
std::vector<size_t> shape_of(const Tensor& tensor, const Graph& graph) {
  const auto matrix = std::ranges::find(graph.matrices, tensor.name, &Tensor::name);
  if (matrix == graph.matrices.end() || matrix->experts == 1) return {tensor.rows, tensor.columns};
  return {matrix->experts, tensor.rows / matrix->experts, tensor.columns};
}

uint64_t slot_bytes(const PlannedModel& model) {
  uint64_t bytes = 0;
  for (const DeltaNetSettings& state : model.graph.recurrent_states) bytes += model.backend->slot_bytes(state);
  return bytes;
}

// For each kind of op that a GPU leaves to the host, how many.
Json host_share(const PlannedModel& model) {
  Json counts = Json::object();
  for (size_t i = 0; i < model.graph.ops.size(); ++i) {
    const std::string name(name_of(model.graph.ops[i].kind()));
    if (model.plan.is_on_host[i]) counts[name] = counts.value(name, 0) + 1;
  }
  return counts;
}

// Full attention can return to any position.
bool needs_snapshots(const Plan& plan) {
  return plan.slots > 0 || std::ranges::any_of(plan.pools, [](const PoolShape& pool) { return pool.window > 0; });
}

Json report_json(const Checkpoint& checkpoint, const ModelOptions& options, const PlannedModel& model) {
  const Plan& plan = model.plan;
  const WeightTotals weights = weight_totals(checkpoint);
  Json json;
  json["name"] = checkpoint.name;
  json["path"] = checkpoint.path.string();
  json["container"] = checkpoint.container;
  json["parameters"] = weights.parameters;
  json["bytes"] = weights.bytes;
  json["settings"] = settings_json(checkpoint);
  for (const Tensor* tensor : in_layer_order(checkpoint)) {
    json["tensors"].push_back({{"name", tensor->name},
                               {"format", format_info(tensor->format).name},
                               {"shape", shape_of(*tensor, model.graph)},
                               {"bytes", tensor->bytes()}});
  }
  for (const WeightTotals& total : totals_by_format(checkpoint)) {
    json["formats"][std::string(format_info(total.format).name)] = {
        {"tensors", total.tensors}, {"parameters", total.parameters}, {"bytes", total.bytes}};
  }
  Json& planned = json["plan"];
  planned["device"] = plan.device.backend;
  planned["device_name"] = plan.device.name;
  planned["instruction_set"] = plan.device.instruction_set;
  planned["threads"] = plan.device.threads;
  planned["context"] = plan.limits.context;
  planned["batch"] = plan.limits.batch;
  planned["type_k"] = cache_format_name(options.key_format);
  planned["type_v"] = cache_format_name(options.value_format);
  planned["snapshots"] = needs_snapshots(plan) ? plan.limits.snapshots : 0;
  planned["slots"] = plan.slots;
  planned["slot_bytes"] = slot_bytes(model);
  planned["weight_bytes"] = plan.memory.weight_bytes;
  planned["state_bytes"] = plan.memory.state_bytes;
  planned["arena_bytes"] = plan.memory.arena_bytes;
  planned["scratch_bytes"] = plan.memory.scratch_bytes;
  planned["mapped_bytes"] = plan.memory.mapped_bytes;
  planned["paging_bytes"] = plan.memory.paging_bytes;
  if (plan.pack) planned["pack"] = plan.pack->path.string();
  planned["total_bytes"] = plan.memory.total_bytes();
  planned["available_bytes"] = plan.device.memory_bytes;
  planned["fits"] = plan.fits();
  planned["kernels"] = plan.kernels.names();
  if (plan.relay) {
    planned["relay"] = {{"device_name", plan.relay->device.name},
                        {"phase", plan.relay_reads_prompts ? "prompts" : "replies"},
                        {"total_bytes", plan.relay->memory.total_bytes()}};
  }
  if (plan.host) {
    planned["host"] = {{"device_name", plan.host->device.name},
                       {"ops", host_share(model)},
                       {"weight_bytes", plan.host->memory.weight_bytes},
                       {"total_bytes", plan.host->memory.total_bytes()},
                       {"available_bytes", plan.host->device.memory_bytes},
                       {"kernels", plan.host->kernels.names()}};
  }
  return json;
}

std::string plain_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_object()) return to_text(value);
  std::vector<std::string> members;
  for (const auto& [name, member] : value.items()) members.push_back(name + ' ' + to_text(member));
  return fmt::format("{}", fmt::join(members, ", "));
}

std::string report_text(const Checkpoint& checkpoint, const ModelOptions& options, const PlannedModel& model) {
  const Plan& plan = model.plan;
  const WeightTotals weights = weight_totals(checkpoint);
  std::string text =
      fmt::format("{}\n  {}, {} parameters, {}\n  {}\n", checkpoint.name, checkpoint.container,
                  format_parameters(weights.parameters), format_bytes(weights.bytes), checkpoint.path.string());
  const auto add_row = [&](std::string_view name, const auto& value) {
    text += fmt::format("  {:<20}{}\n", name, value);
  };

  text += "\nTensors\n";
  for (const Tensor* tensor : in_layer_order(checkpoint)) {
    const std::vector<size_t> shape = shape_of(*tensor, model.graph);
    text += fmt::format("  {:<38}{:<8}{:>11} x {:<7}{:>11}\n", tensor->name, format_info(tensor->format).name,
                        fmt::format("{}", fmt::join(shape.begin(), shape.end() - 1, " x ")), shape.back(),
                        format_bytes(tensor->bytes()));
  }
  text += "\nFormats\n";
  for (const WeightTotals& total : totals_by_format(checkpoint)) {
    add_row(format_info(total.format).name,
            fmt::format("{} tensor{}, {} parameters, {}", total.tensors, total.tensors == 1 ? "" : "s",
                        format_parameters(total.parameters), format_bytes(total.bytes)));
  }
  text += "\nSettings\n";
  const Json settings = settings_json(checkpoint);
  for (const auto& [name, value] : settings.items()) add_row(name, plain_text(value));
  text += "\nKernels\n";
  for (const std::string_view name : plan.kernels.names()) text += fmt::format("  {}\n", name);
  text += "\nPlan\n";
  add_row("device", describe(plan.device));
  add_row("context", fmt::format("{} tokens, {} in a step", plan.limits.context, plan.limits.batch));
  add_row("cache", fmt::format("{} keys, {} values", cache_format_name(options.key_format),
                               cache_format_name(options.value_format)));
  if (needs_snapshots(plan)) add_row("snapshots", plan.limits.snapshots);
  add_row("weights", format_bytes(plan.memory.weight_bytes));
  if (plan.pack) {
    add_row("mapped experts",
            fmt::format("{} more, in {}", format_bytes(plan.memory.mapped_bytes), plan.pack->path.string()));
    add_row("",
            fmt::format("read as they are needed, into {} or more of memory", format_bytes(plan.memory.paging_bytes)));
  }
  add_row("state", format_bytes(plan.memory.state_bytes) + " once the context is full");
  if (plan.slots > 0) {
    add_row("", fmt::format("including {} slots of recurrent state, of {} each", plan.slots,
                            format_bytes(slot_bytes(model))));
  }
  add_row("working memory", format_bytes(plan.memory.arena_bytes + plan.memory.scratch_bytes));
  add_row("total", fmt::format("{}, which {} the {} available", format_bytes(plan.memory.total_bytes()),
                               plan.fits() ? "fits" : "does not fit", format_bytes(plan.device.memory_bytes)));
  if (plan.relay) {
    add_row(
        plan.relay_reads_prompts ? "prompts" : "replies",
        fmt::format("{}, in {} more", describe(plan.relay->device), format_bytes(plan.relay->memory.total_bytes())));
  }
  if (plan.host) {
    text += "\nLeft to the CPU\n";
    add_row("device", describe(plan.host->device));
    add_row("ops", plain_text(host_share(model)));
    add_row("weights", format_bytes(plan.host->memory.weight_bytes));
    add_row("total", fmt::format("{} of the {} available", format_bytes(plan.host->memory.total_bytes()),
                                 format_bytes(plan.host->device.memory_bytes)));
  }
  return text;
}

void inspect(const InspectFlags& flags, Console& console) {
  const Checkpoint checkpoint =
      open_model(locate_model(flags.model.name, ModelParts::kAll, console), flags.model, console);
  const ModelOptions& options = flags.model.options;
  const PlannedModel model = plan_model(checkpoint, options, console);
  console.print(flags.json ? to_text(report_json(checkpoint, options, model), 2) + '\n'
                           : report_text(checkpoint, options, model));
}

}  // namespace

Command inspect_command() {
  const auto flags = std::make_shared<InspectFlags>();
  Command command{"inspect", "Show a model's settings, tensors and memory plan, without loading it",
                  model_flags(flags->model), [flags](Console& console) { inspect(*flags, console); }};
  command.add({{"--json", "", "Print JSON", store(flags->json, true)}});
  return command;
}

}  // namespace tovrin::cli
