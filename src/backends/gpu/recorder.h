// Collects the dispatches that ops turn into, with the memory that each reads and writes.
#pragma once

#include <cstring>
#include <vector>

#include "backends/gpu/kernel_table.h"
#include "backends/gpu/memory.h"
#include "backends/gpu/shape.h"

namespace tovrin::gpu {

// Words of the work buffer. Beyond its end, they stand for the other things that a dispatch may write.
struct Region {
  size_t at = 0;
  size_t words = 0;
};

struct Dispatch {
  Program program;
  const Buffer* data = nullptr;
  Grid groups{};
  Arguments arguments;
  uint64_t cost = 0;  // multiply-adds, or what else takes as long
  std::vector<Region> reads;
  std::vector<Region> writes;
  const Kernel* kernel = nullptr;  // null for the start and the end of a step
  std::optional<size_t> choice;    // that shaped it
};

// What an op's dispatches are made for.
struct Setting {
  const Graph& graph;
  const Plan& plan;
  const KernelTable& table;
  const DeviceMemory& memory;
  ShapeChooser& chooser;
};

inline uint32_t u32(size_t value) { return static_cast<uint32_t>(value); }

class Recorder : public Setting {
 public:
  Recorder(const Setting& setting, const StepShape& shape) : Setting(setting), step(shape) {}

  const GpuProfile& gpu() const { return *plan.device.gpu; }
  uint32_t threads(uint32_t wanted) const { return std::min(wanted, gpu().threads); }
  uint32_t small_group() const { return threads(128); }  // for a kernel whose shape hardly matters

  // Frees the scratch of the op before.
  void start_op() { scratch_used_ = 0; }

  // The kernel of the dispatches that follow.
  const Kernel& use_kernel(OpKind op, std::optional<WeightFormat> format, size_t rows);
  Tier tier() const { return table.tiers[kernel_->id]; }
  uint32_t subgroup() const { return tier() == Tier::kPlain ? 1 : gpu().subgroup; }

  // The dispatches that follow are timed under this choice, until the next kernel. Its shapes may repeat.
  Shape choose(std::string_view key, const std::function<std::vector<Shape>()>& list_shapes);

  size_t rows(ValueId id) const { return step.count(graph.values[id].rows); }
  Region value(ValueId id) const { return {plan.value_offsets[id] / 4, rows(id) * graph.values[id].width}; }
  Region scratch(size_t words);

  // These give an offset, and note its use by the next dispatch.
  uint32_t in(Region region) { return u32(next_.reads.emplace_back(region).at); }
  uint32_t out(Region region) { return u32(next_.writes.emplace_back(region).at); }
  uint32_t in(ValueId id) { return in(value(id)); }
  uint32_t out(ValueId id) { return out(value(id)); }
  uint32_t in_step(size_t offset) { return in(kStep), u32(memory.layout.step + offset); }
  uint32_t vector(VectorId id) const { return u32(memory.layout.vectors[id]); }

  template <typename Words>
  void dispatch(Program program, std::array<size_t, 3> groups, const Words& words, const Buffer* data = nullptr,
                uint64_t cost = 0) {
    static_assert(sizeof words <= sizeof next_.arguments.words);
    std::memcpy(next_.arguments.words.data(), &words, sizeof words);
    finish_dispatch(program, groups, data, cost);
  }

  static constexpr Region kStep{size_t{1} << 40, 1};
  static constexpr Region kState{kStep.at + 1, 1};

  const StepShape step;
  std::vector<Dispatch> dispatches;
  std::vector<const Choice*> choices;

 private:
  void finish_dispatch(Program program, std::array<size_t, 3> groups, const Buffer* data, uint64_t cost);

  Dispatch next_;
  const Kernel* kernel_ = nullptr;
  std::optional<size_t> choice_;
  size_t scratch_used_ = 0;
};

}  // namespace tovrin::gpu
