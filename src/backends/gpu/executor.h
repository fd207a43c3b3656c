#pragma once

#include <map>
#include <memory>

#include "backends/gpu/open_device.h"

namespace tovrin::gpu {

// Records the dispatches for a shape of step once, and submits them again for each step of that shape.
class GpuExecutor final : public Executor {
 public:
  GpuExecutor(std::shared_ptr<OpenDevice> gpu, const Graph& graph, const Plan& plan, const Progress& progress);
  GpuExecutor(const GpuExecutor&) = delete;
  GpuExecutor& operator=(const GpuExecutor&) = delete;
  ~GpuExecutor() override;

  void run(const Batch& batch, std::span<const Op> ops) override;
  std::chrono::nanoseconds time(const Batch& batch, const Op& op) override;
  std::span<const float> read(const Batch& batch, ValueId value) override;
  void write(ValueId value, std::span<const float> rows) override;
  bool is_finite(const Batch& batch, ValueId value) override;
  StatePort& state_port() override;
  void tune(const Progress& progress) override;

  // For tests and the tuner.
  Setting setting() { return {graph_, plan_, gpu_->table, *memory_, chooser_}; }

 private:
  struct Publication {
    ValueId value = 0;
    bool copies = false;

    auto operator<=>(const Publication&) const = default;
  };

  struct Request {
    StepShape shape;
    bool begins = false;
    size_t first_op = 0;
    size_t ops = 0;
    std::optional<Publication> publication;
    bool is_timed = false;

    auto operator<=>(const Request&) const = default;
  };

  // Hands `next_step_` to the device's host buffer, unless it is there. Returns whether it must be begun.
  bool change_step();
  Script& script_for(const Request& request);
  void submit(const Request& request);
  void publish(const Batch& batch, Publication publication);
  size_t index_of(const Op& op) const { return static_cast<size_t>(&op - graph_.ops.data()); }

  std::shared_ptr<OpenDevice> gpu_;
  const Graph& graph_;
  const Plan& plan_;
  bool attends_with_outputs_ = graph_.attends_with_outputs();
  UntilExit<DeviceMemory> memory_;
  UntilExit<StatePort> port_;  // made on first use
  ShapeChooser chooser_;
  UntilExit<std::map<Request, Script>> scripts_{new std::map<Request, Script>()};
  Step step_;
  Step next_step_;
  std::optional<Publication> published_;  // by the last submission
  size_t received_words_ = 0;             // of that
};

}  // namespace tovrin::gpu
