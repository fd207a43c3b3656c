// A graph's matrices on a GPU. Those that one op multiplies by one input, in one format, are a bundle and cost one
// dispatch. A bundle that is larger than a buffer is cut into pieces.
#pragma once

#include <map>
#include <vector>

#include "backends/gpu/device.h"
#include "backends/gpu/tiles.h"

namespace tovrin::gpu {

struct Bundle {
  struct Piece {
    size_t buffer = 0;
    uint64_t offset = 0;  // in bytes
    size_t first = 0;     // of its tiles, or of its experts if the matrices are stacks
    size_t count = 0;
  };

  std::vector<MatrixId> matrices;
  bool is_gated = false;  // then its two matrices take turns, tile by tile
  WeightFormat format = WeightFormat::F32;
  size_t columns = 0;
  size_t experts = 1;
  size_t tiles = 0;  // of one expert
  std::vector<Piece> pieces;
};

uint64_t packed_bytes(const Tensor& matrix);

// In the order that the op runs them. They have no pieces yet.
std::vector<Bundle> bundles_of(const Graph& graph, const Op& op);

// The least that a piece can be.
uint64_t unit_bytes(const Graph& graph, const Bundle& bundle);

class Weights {
 public:
  Weights(const Graph& graph, Device& device, const DeviceProfile& profile, const Progress& progress);

  std::vector<const Bundle*> of(const Op& op) const;
  const Buffer& buffer(const Bundle::Piece& piece) const { return *buffers_[piece.buffer]; }

 private:
  std::vector<uint64_t> place(uint64_t buffer_bytes);
  void upload(Device& device, uint64_t buffer_bytes, size_t threads, const Progress& progress) const;

  const Graph& graph_;
  std::map<std::vector<MatrixId>, Bundle> bundles_;
  std::vector<std::unique_ptr<Buffer>> buffers_;
};

}  // namespace tovrin::gpu
