// The container. Version 1 is a magic number, the length of its index, and entries of any length. Version 2 has a
// header of 532 bytes and entries of 352. Both point to the tensors' bytes, which may start anywhere.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/file.h"
#include "quant/format.h"

namespace tovrin::mllm {

// Version 1 has no shapes, and mllm's quantiser writes into version 2 whatever its settings say, so none are read.
struct Entry {
  std::string name;  // as in the checkpoint that was converted
  uint32_t type = 0;
  uint64_t bytes = 0;
  uint64_t offset = 0;

  // Throws for a type that Tovrin does not read.
  WeightFormat format() const;
};

std::vector<Entry> read_index(const File& file);

}  // namespace tovrin::mllm
