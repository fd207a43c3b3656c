#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "formats/tensor.h"

namespace tovrin::mnn {

// A quantised matrix as MNN stores it. The codes run on from row to row, most significant bits first, and each stands
// for a signed value. Elsewhere in the file, each block of a row has its scale, or an offset and then its scale.
//
//   weight = (value - origin) * scale + offset
struct PackedMatrix {
  std::string name;
  std::shared_ptr<const File> file;
  uint64_t rows = 0;
  uint64_t columns = 0;
  uint64_t codes_at = 0;
  size_t bits = 0;
  std::vector<int8_t> values;  // by code; empty if they count up from -2^(bits - 1)
  uint64_t scales_at = 0;
  uint64_t scale_bytes = 0;  // of all blocks
  bool has_offsets = false;
  bool has_half_scales = false;
  int origin = 0;
  bool is_from_gguf = false;  // then the scales of symmetric blocks were once fp16

  size_t bytes_a_block() const { return size_t{has_offsets ? 2U : 1U} * (has_half_scales ? 2 : 4); }
};

// In the smallest format that holds every weight, converted as rows are read. Checks the extents against the file.
Tensor unpacked(PackedMatrix matrix);

}  // namespace tovrin::mnn
