#pragma once

#include "backends/gpu/memory.h"
#include "backends/state_port.h"

namespace tovrin::gpu {

class GpuStatePort final : public StatePort {
 public:
  GpuStatePort(const Graph& graph, const DeviceMemory& memory, Device& device);

  void read_page(StateId state, const Sequence& sequence, size_t first, std::span<float> page) override;
  void write_page(StateId state, const Sequence& sequence, size_t first, std::span<const float> page) override;
  void read_slot(RecurrentId state, const Sequence& sequence, std::span<float> slot) override;
  void write_slot(RecurrentId state, const Sequence& sequence, std::span<const float> slot) override;

 private:
  const Graph& graph_;
  const DeviceMemory& memory_;
  Device& device_;
  std::unique_ptr<Buffer> staging_;  // a page or a slot of any layer
};

}  // namespace tovrin::gpu
