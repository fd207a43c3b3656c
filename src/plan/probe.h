// Small graphs that exercise one kernel, so that its results can be compared with the reference's.
#pragma once

#include <vector>

#include "backends/backend.h"

namespace tovrin {

// What a probe takes from a model. It makes up the rest.
struct ProbeShape {
  Tensor matrix;  // in the kernel's format. Only a corner of it is read
  Operand input{.addition = Operand::Addition{.branch_norm = Norm()}, .norm = Norm()};  // only for what it has
  Activation activation = Activation::kSilu;
  AttentionState state{.kv_heads = 2, .head_dim = 64};
  size_t heads = 4;
  size_t rope_pairs = 32;
  bool norms_values = false;
  size_t norm_width = 301;
  size_t experts = 16;
  size_t experts_used = 4;
  DeltaNetSettings delta_net{.key_heads = 2, .value_heads = 4, .key_dim = 32, .value_dim = 32, .taps = 4};
};

// From the graph's first op that the kernel could run, and for attention the first with each size of head.
std::vector<ProbeShape> probe_shapes(const Graph& graph, const Kernel& kernel);

struct Probe {
  Graph graph;                     // values that no op makes are inputs
  std::optional<ValueId> choices;  // the input that names experts, of which there are kProbeExperts
  std::vector<size_t> steps;       // rows in each
  double tolerance = 0;            // of the root-mean-square error, relative to the values' own
};

inline constexpr size_t kProbeExperts = 4;

Probe make_probe(const Kernel& kernel, const ProbeShape& shape);

// From `least` to `most`, and the same on every machine.
std::vector<float> probe_floats(size_t count, size_t seed, float least, float most);

}  // namespace tovrin
