// A graph's buffers on a GPU, and what lies where in them. Offsets are in words.
#pragma once

#include <map>
#include <vector>

#include "backends/gpu/step.h"
#include "backends/gpu/weights.h"

namespace tovrin::gpu {

// The layouts are in shaders/parts/cache.glsl and, as DeltaArguments, in shaders/interface.h.
size_t page_words(const AttentionState& state);
size_t history_at(const DeltaNetSettings& state);
size_t slot_words(const DeltaNetSettings& state);

struct TableLayout {
  TableLayout(const Graph& graph, const StepLimits& limits);

  std::vector<size_t> vectors;
  std::map<WeightFormat, size_t> books;
  size_t ropes = 0;                 // see BeginArguments
  std::vector<size_t> first_pairs;  // of each rope
  size_t pair_count = 0;
  size_t step = 0;  // from here on, it is written by each step
  size_t turns = 0;
  size_t words = 0;
};

// The host's buffer for results starts with the flag that shaders/publish.comp sets.
inline constexpr size_t kPublishedAt = 64;

struct DeviceMemory {
  DeviceMemory(const Graph& graph, const Plan& plan, Device& device, const Progress& progress);

  TableLayout layout;
  std::unique_ptr<Buffer> table;
  std::unique_ptr<Buffer> work;
  std::unique_ptr<Buffer> step;                // on the host
  std::unique_ptr<Buffer> results;             // on the host
  std::vector<std::unique_ptr<Buffer>> pages;  // for each attention state
  std::vector<std::unique_ptr<Buffer>> slots;  // for each recurrent one
  Weights weights;
};

}  // namespace tovrin::gpu
