#pragma once

#include "backends/cpu/workspace.h"
#include "backends/state_port.h"

namespace tovrin::cpu {

class CpuStatePort final : public StatePort {
 public:
  explicit CpuStatePort(Workspace& work) : work_(work) {}

  void read_page(StateId state, const Sequence& sequence, size_t first, std::span<float> page) override;
  void write_page(StateId state, const Sequence& sequence, size_t first, std::span<const float> page) override;
  void read_slot(RecurrentId state, const Sequence& sequence, std::span<float> slot) override;
  void write_slot(RecurrentId state, const Sequence& sequence, std::span<const float> slot) override;

 private:
  Workspace& work_;
};

}  // namespace tovrin::cpu
