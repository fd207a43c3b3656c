#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/device_profile.h"
#include "backends/kernel.h"
#include "backends/pack_cache.h"
#include "state/page_pool.h"

namespace tovrin {

struct StepLimits {
  size_t context = 0;  // positions in each sequence
  size_t batch = 0;    // tokens in a step
  size_t outputs = 0;  // rows of logits in a step
  size_t sequences = 0;
  size_t snapshots = 0;  // that each sequence keeps
  size_t contexts = 0;   // how many whole ones all sequences can hold together; 0 is one each

  size_t rows(RowSet set) const { return set == RowSet::kAll ? batch : outputs; }
};

struct MemoryPlan {
  uint64_t weight_bytes = 0;  // resident
  uint64_t state_bytes = 0;   // with every context full; committed as it is used
  uint64_t arena_bytes = 0;   // the values that pass between ops
  uint64_t scratch_bytes = 0;

  // Experts that stay in a mapped file, and the least memory that the system needs to page them: enough for those that
  // one op can choose. It uses whatever else is free as well.
  uint64_t mapped_bytes = 0;
  uint64_t paging_bytes = 0;

  uint64_t largest_buffer_bytes = 0;  // that cannot be split: the arena with the scratch, or one layer's state

  uint64_t total_bytes() const { return weight_bytes + state_bytes + arena_bytes + scratch_bytes + paging_bytes; }
};

struct PackPlan {
  std::filesystem::path path;  // without a folder if the user has no cache
  PackSource source;
  size_t resident_context = 0;  // the largest with which the experts would fit in memory; 0 if there is none
};

// Everything that is decided before a weight is read.
struct Plan {
  DeviceProfile device;
  StepLimits limits;
  MemoryPlan memory;
  std::vector<PoolShape> pools;       // for each kind of attention state in the graph
  size_t slots = 0;                   // of recurrent state, for all sequences; 0 if the graph has none
  std::vector<size_t> value_offsets;  // for each value, in bytes from the start of the arena
  KernelChoices kernels;
  std::optional<PackPlan> pack;  // if experts are mapped

  // If a GPU leaves some ops to the CPU: which they are, and the plan for them. All else here is about the others.
  std::vector<bool> is_on_host;
  std::shared_ptr<Plan> host;

  // Or else, if the CPU holds the whole model too and takes one phase: the plan for that.
  std::shared_ptr<Plan> relay;
  bool relay_reads_prompts = false;  // rather than writes replies

  uint64_t spare_bytes() const { return device.memory_bytes - std::min(device.memory_bytes, memory.total_bytes()); }
  bool fits() const {
    return memory.total_bytes() <= device.memory_bytes &&
           (!device.gpu || memory.largest_buffer_bytes <= device.gpu->buffer_bytes) && (!host || host->fits());
  }
};

}  // namespace tovrin
