// The parameters of the ops in a .mnn file. The numbers of ops and of slots are those of MNN's schema/default.
#pragma once

#include "formats/mnn/flat_table.h"
#include "formats/mnn/packed_matrix.h"

namespace tovrin::mnn {

inline constexpr uint64_t kMaxGraphBytes = 256 << 20;
inline constexpr size_t kMaxOps = size_t{1} << 20;

enum OpType : uint16_t {
  kConstant = 11,
  kConvolution = 12,
  kPooling = 47,
  kReshape = 73,
  kRope = 306,
  kFusedLinear = 307,
  kLayerNorm = 603
};

// Puts the name of the file at fault in front of any error.
void with_net(const std::filesystem::path& path, const File& weights,
              const std::function<void(const FlatTable&)>& read);

FlatTable required(const std::optional<FlatTable>& table);

// Floats lie in the graph, or in the weights: at an offset, which the sizes of one or two vectors follow.
Tensor stored_floats(const std::string& name, const FlatTable& table, size_t slot, size_t external_slot,
                     const std::shared_ptr<const File>& weights, bool is_second = false);

struct StoredLinear {
  PackedMatrix packed;
  bool is_quantised = false;  // or else in fp16
  Tensor bias;                // which may be empty, or all zeros

  Tensor matrix() const;
};

// A convolution, with each output's whole kernel as a row.
StoredLinear stored_linear(const std::string& name, const FlatTable& convolution,
                           const std::shared_ptr<const File>& weights);

}  // namespace tovrin::mnn
