// How a kernel's work is dealt out to workgroups and threads. No one way suits every GPU, so a kernel offers several
// and the device times them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/device_records.h"
#include "backends/gpu/device.h"

namespace tovrin::gpu {

// These are the shader's constants of the same names, but for `spread`.
struct Shape {
  uint32_t threads = 0;
  uint32_t lanes = 0;
  uint32_t teams = 0;
  uint32_t depth = 0;
  uint32_t tiles = 0;
  uint32_t tokens = 0;
  uint32_t fused = 0;
  uint32_t spread = 0;  // the most workgroups along the axis that the kernel may choose

  void apply_to(Constants& constants) const;
  std::string name() const;
  bool operator==(const Shape&) const = default;
};

// A place where a shape is chosen. Those with the same key do the same work.
struct Choice {
  std::string key;
  std::vector<Shape> shapes;  // the likeliest first
  std::optional<Shape> winner;
};

class ShapeChooser {
 public:
  explicit ShapeChooser(const DeviceRecords::Timings& timings) : timings_(timings) {}

  // Each choice that has no timings takes its shape of this number, or its first if it has too few.
  void start_trial(size_t trial) { trial_ = trial; }

  // The choice lasts until `forget`, which must follow new timings.
  const Choice& look_up(const std::string& key, const std::function<std::vector<Shape>()>& list_shapes);
  void forget() { choices_.clear(); }

  Shape choose(const Choice& choice) const {
    return choice.winner.value_or(choice.shapes[trial_ < choice.shapes.size() ? trial_ : 0]);
  }

 private:
  const DeviceRecords::Timings& timings_;
  std::map<std::string, Choice> choices_;
  size_t trial_ = 0;
};

}  // namespace tovrin::gpu
