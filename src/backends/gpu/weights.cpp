#include "backends/gpu/weights.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "base/thread_pool.h"

namespace tovrin::gpu {
namespace {

constexpr uint64_t kMostWeightBufferBytes = uint64_t{1} << 30;  // some drivers fail on more, whatever they report
constexpr uint64_t kStagingBytes = uint64_t{32} << 20;
constexpr uint64_t kPieceAlignment = 256;

size_t tiles_of(const Tensor& matrix) { return ceil_div(matrix.rows / matrix.experts, kTileRows); }

Bundle make_bundle(const Graph& graph, std::vector<MatrixId> matrices, bool is_gated = false) {
  const Tensor& first = graph.matrices[matrices[0]];
  Bundle bundle{std::move(matrices), is_gated, first.format, first.columns, first.experts};
  for (const MatrixId matrix : bundle.matrices) bundle.tiles += tiles_of(graph.matrices[matrix]);
  return bundle;
}

std::vector<Bundle> gated_bundles(const Graph& graph, MatrixId gate, MatrixId up) {
  if (graph.matrices[gate].format == graph.matrices[up].format) return {make_bundle(graph, {gate, up}, true)};
  return {make_bundle(graph, {gate}), make_bundle(graph, {up})};
}

// `index` counts the bundle's tiles, expert after expert. `rows` is room for a tile.
void pack_bundle_tile(const Graph& graph, const Bundle& bundle, size_t index, std::byte* rows, std::byte* out) {
  size_t tile = index % bundle.tiles;
  size_t part = bundle.is_gated ? tile % 2 : 0;
  if (bundle.is_gated) tile /= 2;
  while (tile >= tiles_of(graph.matrices[bundle.matrices[part]]))
    tile -= tiles_of(graph.matrices[bundle.matrices[part++]]);

  const Tensor& matrix = graph.matrices[bundle.matrices[part]];
  const size_t expert_rows = matrix.rows / matrix.experts;
  const size_t count = std::min<size_t>(kTileRows, expert_rows - tile * kTileRows);
  matrix.read_rows(index / bundle.tiles * expert_rows + tile * kTileRows, count, rows);
  std::memset(rows + count * matrix.row_bytes(), 0, (kTileRows - count) * matrix.row_bytes());
  pack_tile(matrix, rows, out);
}

}  // namespace

uint64_t packed_bytes(const Tensor& matrix) {
  return round_up(matrix.experts * tiles_of(matrix) * tile_bytes(matrix), kPieceAlignment);
}

std::vector<Bundle> bundles_of(const Graph& graph, const Op& op) {
  const std::vector<MatrixId> matrices = op.matrices();
  if (op.kind() == OpKind::kGatedLinear || op.kind() == OpKind::kExperts) {
    std::vector<Bundle> bundles = gated_bundles(graph, matrices[0], matrices[1]);
    if (op.kind() == OpKind::kExperts) bundles.push_back(make_bundle(graph, {matrices[2]}));
    return bundles;
  }
  std::vector<Bundle> bundles;
  for (const MatrixId matrix : matrices) {
    const auto bundle = std::ranges::find_if(bundles, [&](const Bundle& other) {
      return other.format == graph.matrices[matrix].format && other.matrices.size() < kMostParts;
    });
    if (bundle == bundles.end()) {
      bundles.push_back(make_bundle(graph, {matrix}));
    } else {
      bundle->matrices.push_back(matrix);
      bundle->tiles += tiles_of(graph.matrices[matrix]);
    }
  }
  return bundles;
}

uint64_t unit_bytes(const Graph& graph, const Bundle& bundle) {
  return tile_bytes(graph.matrices[bundle.matrices[0]]) * (bundle.experts > 1 ? bundle.tiles : bundle.is_gated ? 2 : 1);
}

Weights::Weights(const Graph& graph, Device& device, const DeviceProfile& profile, const Progress& progress)
    : graph_(graph) {
  for (const Op& op : graph.ops) {
    for (const Bundle& bundle : bundles_of(graph, op)) bundles_.emplace(bundle.matrices, bundle);
  }
  for (const uint64_t bytes : place(profile.gpu->buffer_bytes))
    buffers_.push_back(device.allocate(bytes, Memory::kDevice));
  upload(device, profile.gpu->buffer_bytes, profile.threads, progress);
}

std::vector<const Bundle*> Weights::of(const Op& op) const {
  std::vector<const Bundle*> found;
  for (const Bundle& bundle : bundles_of(graph_, op)) found.push_back(&bundles_.at(bundle.matrices));
  return found;
}

// Fills buffer after buffer, and returns their sizes.
std::vector<uint64_t> Weights::place(uint64_t buffer_bytes) {
  std::vector<uint64_t> sizes;
  for (auto& [matrices, bundle] : bundles_) {
    const uint64_t unit = unit_bytes(graph_, bundle);
    const uint64_t limit = std::max(unit, std::min(buffer_bytes, kMostWeightBufferBytes));
    const size_t per_unit = bundle.experts == 1 && bundle.is_gated ? 2 : 1;
    const size_t units = bundle.experts > 1 ? bundle.experts : bundle.tiles / per_unit;
    const size_t units_a_piece = ceil_div(units, ceil_div(units, limit / unit));
    for (size_t first = 0; first < units; first += units_a_piece) {
      const size_t count = std::min(units_a_piece, units - first);
      if (sizes.empty() || round_up(sizes.back(), kPieceAlignment) + count * unit > limit) sizes.push_back(0);
      bundle.pieces.push_back(
          {sizes.size() - 1, round_up(sizes.back(), kPieceAlignment), first * per_unit, count * per_unit});
      sizes.back() = bundle.pieces.back().offset + count * unit;
    }
  }
  return sizes;
}

void Weights::upload(Device& device, uint64_t buffer_bytes, size_t threads, const Progress& progress) const {
  uint64_t total_bytes = 0;
  uint64_t widest_tile = 0;
  for (const auto& [matrices, bundle] : bundles_) {
    total_bytes += bundle.experts * bundle.tiles * tile_bytes(graph_.matrices[matrices[0]]);
    widest_tile = std::max(widest_tile, tile_bytes(graph_.matrices[matrices[0]]));
  }
  if (total_bytes == 0) return;
  const uint64_t staging_bytes = std::max(widest_tile, std::min({kStagingBytes, buffer_bytes, total_bytes}));
  const std::unique_ptr<Buffer> staging = device.allocate(staging_bytes, Memory::kHost);
  ThreadPool pool(threads);
  std::vector<std::byte> rows(pool.size() * widest_tile);

  uint64_t done_bytes = 0;
  for (const auto& entry : bundles_) {
    const Bundle& bundle = entry.second;
    const uint64_t bytes = tile_bytes(graph_.matrices[bundle.matrices[0]]);
    const size_t tiles_each = bundle.experts > 1 ? bundle.tiles : 1;
    for (const Bundle::Piece& piece : bundle.pieces) {
      for (size_t done = 0; done < piece.count * tiles_each;) {
        const size_t count = std::min(staging_bytes / bytes, piece.count * tiles_each - done);
        pool.for_each(count, [&](size_t i, size_t thread) {
          pack_bundle_tile(graph_, bundle, piece.first * tiles_each + done + i, &rows[thread * widest_tile],
                           staging->mapped() + i * bytes);
        });
        device.copy(*staging, buffer(piece), piece.offset + done * bytes, count * bytes);
        done += count;
        if (progress) progress("loading", done_bytes += count * bytes, total_bytes);
      }
    }
  }
}

}  // namespace tovrin::gpu
