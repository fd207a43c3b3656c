// What a model's weights and settings can be told from in llm.mnn. The graph itself is never run.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "formats/checkpoint.h"

namespace tovrin::mnn {

struct StoredNorm {
  Tensor gain;
  float epsilon = 0;
  bool is_in_rope = false;  // as a part of that op
};

struct StoredGraph {
  TensorMap tensors;                             // matrices and biases, by GGUF's names
  uint64_t head_at = 0;                          // the offset of the head's first weight
  bool is_from_gguf = false;                     // gguf2mnn.py has replaced the weights
  std::vector<StoredNorm> norms;                 // in the order that they run, since their names say little
  std::vector<std::vector<double>> frequencies;  // of each RoPE, rounded to about six decimals
  std::vector<float> scalars;                    // the constants that are one float
};

// Refuses a matrix or a norm that no supported family has. Errors name the file.
StoredGraph read_graph(const std::filesystem::path& path, const std::shared_ptr<const File>& weights);

[[noreturn]] void fail_unknown_family(std::string_view evidence);

}  // namespace tovrin::mnn
