#include "backends/gpu/executor.h"

#include <algorithm>
#include <cstring>

#include "backends/gpu/ops/ops.h"
#include "backends/gpu/state_port.h"
#include "backends/gpu/tuner.h"

namespace tovrin::gpu {
namespace {

// Every length of prompt has scripts of its own, so they are dropped now and then.
constexpr size_t kMostScripts = 2048;

}  // namespace

GpuExecutor::GpuExecutor(std::shared_ptr<OpenDevice> gpu, const Graph& graph, const Plan& plan,
                         const Progress& progress)
    : gpu_(std::move(gpu)),
      graph_(graph),
      plan_(plan),
      memory_(new DeviceMemory(graph, plan, gpu_->device(), progress)),
      chooser_(gpu_->records.timings()) {}

GpuExecutor::~GpuExecutor() {
  try {
    if (!is_exiting()) gpu_->device().wait();
  } catch (const std::exception&) {
    return;  // A lost device has stopped using our memory.
  }
}

bool GpuExecutor::change_step() {
  if (next_step_ == step_) return false;
  std::swap(step_, next_step_);
  gpu_->device().wait();
  std::memcpy(memory_->step->mapped(), step_.words.data(), 4 * step_.words.size());
  gpu_->device().send(*memory_->step, 4 * step_.words.size());
  return true;
}

Script& GpuExecutor::script_for(const Request& request) {
  if (const auto known = scripts_->find(request); known != scripts_->end()) return known->second;
  if (scripts_->size() >= kMostScripts) {
    gpu_->device().wait();
    scripts_->clear();
  }
  Recorder recorder(setting(), request.shape);
  if (request.begins) record_begin(recorder);
  record_ops(recorder, std::span(graph_.ops).subspan(request.first_op, request.ops));
  if (request.publication) record_publish(recorder, request.publication->value, request.publication->copies);
  return (*scripts_)[request] = gpu_->record(*memory_, recorder.dispatches, request.is_timed);
}

void GpuExecutor::submit(const Request& request) {
  Script& script = script_for(request);
  if (request.publication) {
    if (published_) gpu_->device().wait();
    std::memset(memory_->results->mapped(), 0, 4);
    gpu_->device().send(*memory_->results, 4);
  }
  published_ = request.publication;
  received_words_ = 0;
  gpu_->submit(script);
}

// The logits come to the host with the submission that makes them, which saves a round trip.
void GpuExecutor::run(const Batch& batch, std::span<const Op> ops) {
  if (ops.empty() || batch.rows.empty()) return;
  next_step_.describe(batch, plan_.pools.size(), attends_with_outputs_);
  const bool begins = change_step();
  const bool makes_logits = ops.back().result() == graph_.logits && !batch.outputs.empty();
  submit({step_.shape, begins, index_of(ops.front()), ops.size(),
          makes_logits ? std::optional(Publication{graph_.logits, true}) : std::nullopt});
}

std::chrono::nanoseconds GpuExecutor::time(const Batch& batch, const Op& op) {
  next_step_.describe(batch, plan_.pools.size(), attends_with_outputs_);
  if (change_step()) submit({.shape = step_.shape, .begins = true});
  published_.reset();
  double total = 0;
  for (const auto& [choice, nanoseconds] :
       gpu_->time(script_for({.shape = step_.shape, .first_op = index_of(op), .ops = 1, .is_timed = true}))) {
    total += nanoseconds;
  }
  return std::chrono::nanoseconds(static_cast<int64_t>(total));
}

void GpuExecutor::publish(const Batch& batch, Publication publication) {
  if (!published_ || published_->value != publication.value || published_->copies < publication.copies) {
    submit({.shape = {.rows = batch.rows.size(), .outputs = batch.outputs.size()}, .publication = publication});
  }
  const Value& value = graph_.values[publication.value];
  const size_t words = publication.copies ? kPublishedAt + batch.count(value.rows) * value.width : 1;
  if (std::exchange(received_words_, std::max(received_words_, words)) < words)
    gpu_->device().receive(*memory_->results, 4 * words);
  gpu_->keep_new_pipelines();
}

std::span<const float> GpuExecutor::read(const Batch& batch, ValueId value) {
  const size_t count = batch.count(graph_.values[value].rows) * graph_.values[value].width;
  if (count > 0) publish(batch, {value, true});
  return {reinterpret_cast<const float*>(memory_->results->mapped()) + kPublishedAt, count};
}

bool GpuExecutor::is_finite(const Batch& batch, ValueId value) {
  if (batch.count(graph_.values[value].rows) == 0) return true;
  publish(batch, {value, false});
  return memory_->results->mapped()[0] == std::byte{0};
}

void GpuExecutor::write(ValueId value, std::span<const float> rows) {
  if (rows.empty()) return;
  gpu_->device().wait();
  published_.reset();
  std::memcpy(memory_->results->mapped(), rows.data(), rows.size_bytes());
  gpu_->device().copy(*memory_->results, *memory_->work, plan_.value_offsets[value], rows.size_bytes());
}

StatePort& GpuExecutor::state_port() {
  if (!port_) port_.reset(new GpuStatePort(graph_, *memory_, gpu_->device()));
  return *port_;
}

void GpuExecutor::tune(const Progress& progress) {
  tune_shapes(*gpu_, setting(), progress, [&](size_t rows, size_t depth) {
    next_step_.invent(graph_, plan_, rows, depth);
    if (change_step()) submit({.shape = step_.shape, .begins = true});
    return step_.shape;
  });
}

}  // namespace tovrin::gpu
