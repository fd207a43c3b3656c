#pragma once

#include <memory>
#include <span>

#include "backends/cpu/routine_index.h"
#include "backends/cpu/turn_cache.h"
#include "backends/cpu/weights.h"
#include "backends/host_memory.h"

namespace tovrin::cpu {

// Ops run one after another, so they all use the same scratch memory.
struct ScratchSize {
  size_t shared_bytes = 0;
  size_t thread_bytes = 0;
};

// Cuts scratch memory into arrays, each on its own cache lines. Without memory it only counts, so that one piece of
// code both sizes and lays out an op's scratch.
class Carver {
 public:
  explicit Carver(std::byte* memory = nullptr) : memory_(memory) {}

  template <typename T>
  T* take(size_t count) {
    T* array = memory_ != nullptr ? reinterpret_cast<T*>(memory_ + bytes_) : nullptr;
    bytes_ += (count * sizeof(T) + 63) / 64 * 64;
    return array;
  }

  size_t bytes() const { return bytes_; }

 private:
  std::byte* memory_;
  size_t bytes_ = 0;
};

// Everything that an op runs with.
struct Workspace {
  Workspace(const Graph& model_graph, const Plan& model_plan, const Backend& backend, std::span<const Routine> table,
            ScratchSize scratch_size, const Progress& progress, const Notify& notify)
      : graph(model_graph),
        plan(model_plan),
        routines(plan.kernels, table, graph.is_encoder && plan.device.has_spare_adders),
        threads(plan.device.threads, plan.device.cpus),
        memory(graph, plan, backend),
        pack(plan.pack ? std::make_unique<ExpertPack>(graph.matrices, plan, threads, progress, notify) : nullptr),
        weights(graph.matrices, threads, progress, pack.get(), plan.device.prefers_one_stream),
        turns(graph.ropes, plan.limits.batch),
        size(scratch_size),
        scratch(size.shared_bytes + threads.size() * size.thread_bytes) {}

  const Routine& routine(OpKind op, size_t rows, std::optional<WeightFormat> format = std::nullopt) const {
    return routines.find(op, format, rows);
  }

  size_t width(ValueId value) const { return graph.values[value].width; }
  Carver shared_scratch() const { return Carver(scratch.data() + threads.size() * size.thread_bytes); }
  Carver thread_scratch(size_t thread) const { return Carver(scratch.data() + thread * size.thread_bytes); }

  // Returns `x` itself if there is no norm.
  const float* normed(const Kernels& kernels, const std::optional<Norm>& norm, const float* x, size_t count,
                      float* out) const {
    if (!norm) return x;
    kernels.rms_norm(x, memory.vector(norm->gain), norm->epsilon, count, out);
    return out;
  }

  const Graph& graph;
  const Plan& plan;
  RoutineIndex routines;
  ThreadPool threads;
  HostMemory memory;
  std::unique_ptr<ExpertPack> pack;  // if the plan maps experts
  PackedWeights weights;
  TurnCache turns;
  ScratchSize size;
  PageBuffer scratch;
};

}  // namespace tovrin::cpu
