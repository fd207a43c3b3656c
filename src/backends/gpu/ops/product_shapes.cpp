#include "backends/gpu/ops/product_shapes.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "backends/gpu/codebooks.h"
#include "base/arithmetic.h"

namespace tovrin::gpu {
namespace {

size_t slices_of(size_t columns) { return ceil_div(columns, kSliceColumns); }
size_t slice_bytes(uint32_t encoding) { return encoding == kFloats ? 128 : encoding == kHalves ? 64 : 40; }

// How many doublings apart.
double distance(double a, double b) { return std::abs(std::log2(a / b)); }

// These follow the shaders' declarations, and err upwards.
size_t matvec_shared_bytes(const ProductCase& product, const Shape& shape, const GpuProfile& gpu) {
  const size_t subgroup = product.tier == Tier::kPlain ? 1 : gpu.subgroup;
  const size_t reductions =
      8 * ceil_div(shape.threads, subgroup) + (product.encoding == kBytes && subgroup < 8 ? 16 * shape.threads : 0);
  const size_t input = shape.fused * slices_of(product.bundle.columns) * slice_bytes(product.encoding);
  return 4 * shape.tokens * shape.tiles * shape.threads + reductions + input + 128;
}

size_t matmul_shared_bytes(const ProductCase& product, const Shape& shape, const GpuProfile& gpu) {
  const size_t tokens = group_tokens(shape, product.tier, gpu);
  const size_t lines = group_tiles(shape) * kTileRows + tokens + 1;
  if (product.tier == Tier::kHalf) return 8 * tokens + 128 + 72 * tokens * shape.depth;
  if (product.tier != Tier::kMatrix)
    return 8 * tokens + 128 + lines * shape.depth * (product.encoding == kBytes ? 48 : 128);
  return 8 * tokens + 128 +
         std::max<size_t>(lines * (64 * shape.depth + 16), shape.threads / gpu.subgroup * gpu.matrix_shape[0] * 144);
}

template <typename SharedBytes, typename Penalty>
std::vector<Shape> fitting(std::vector<Shape> shapes, const ProductCase& product, const GpuProfile& gpu,
                           const SharedBytes& shared_bytes, const Penalty& penalty) {
  const size_t book_bytes = 4 * make_book(product.bundle.format).size();
  std::erase_if(shapes, [&](const Shape& shape) {
    return shape.threads > gpu.threads || book_bytes + shared_bytes(product, shape, gpu) > gpu.shared_bytes;
  });
  std::ranges::stable_sort(shapes, {}, penalty);
  if (gpu.kind == GpuKind::kSoftware) {  // There, compiling takes longer than running.
    std::ranges::stable_sort(shapes, {}, [](const Shape& shape) { return shape.tiles * shape.tokens * shape.depth; });
  }
  return shapes;
}

// All teams stand along the rows. Reports from Adreno have 32 sums a thread as the most that does not spill.
std::vector<Shape> half_matmul_shapes(const ProductCase& product, const GpuProfile& gpu) {
  std::vector<Shape> shapes;
  for (const uint32_t threads : {64U, 128U, 256U}) {
    for (const uint32_t tiles : {2U, 4U}) {
      for (const uint32_t tokens : {8U, 16U, 32U}) {
        const uint32_t depth = u32(std::gcd(slices_of(product.bundle.columns), 4));
        if (tiles * tokens > 64) continue;
        shapes.push_back(
            {.threads = threads, .teams = threads / kTileRows, .depth = depth, .tiles = tiles, .tokens = tokens});
      }
    }
  }
  return fitting(std::move(shapes), product, gpu, matmul_shared_bytes, [&](const Shape& shape) {
    const size_t idle_tiles = round_up(product.bundle.tiles, group_tiles(shape)) - product.bundle.tiles;
    return distance(shape.tiles * shape.tokens, 32) + distance(shape.tokens, 16) / 2 +
           distance(shape.threads, 128) / 2 +
           4 * static_cast<double>(idle_tiles) / static_cast<double>(product.bundle.tiles);
  });
}

}  // namespace

size_t group_tiles(const Shape& shape) { return shape.teams * shape.tiles; }

size_t group_tokens(const Shape& shape, Tier tier, const GpuProfile& gpu) {
  return shape.threads / (tier == Tier::kMatrix ? gpu.subgroup : kTileRows) / shape.teams * shape.tokens;
}

size_t encoded_words(size_t columns, uint32_t encoding) {
  return round_up(slices_of(columns) * slice_bytes(encoding) / 4, 8) + 8;
}

std::vector<Shape> matvec_shapes(const ProductCase& product, const GpuProfile& gpu) {
  const Bundle& bundle = product.bundle;
  const size_t slices = slices_of(bundle.columns);
  const uint32_t least_tiles = bundle.is_gated ? 2 : 1;
  const size_t slice_words = std::max<size_t>(4, format_info(bundle.format).row_bytes(256) / 32);

  std::vector<Shape> shapes;
  for (const uint32_t threads : {64U, 128U, 256U, 512U, 1024U}) {
    for (const uint32_t teams : {1U, 2U, 4U}) {
      const uint32_t lanes = threads / kTileRows / teams;
      if (lanes >= 2 * slices && lanes > 1) continue;
      for (const uint32_t tiles : {least_tiles, 2 * least_tiles}) {
        // Weights on their way take registers, of which a larger workgroup has fewer for each thread.
        const size_t steps = ceil_div(slices, lanes);
        const size_t most_depth = std::max<size_t>(1, (threads > 512 ? 20 : 32) / slice_words / tiles);
        const uint32_t depth = u32(ceil_div(steps, ceil_div(steps, most_depth)));
        const size_t groups = ceil_div(bundle.tiles, teams * tiles) * product.copies;
        for (const uint32_t spread : {0U, 65536 / threads, 131072 / threads, 262144 / threads}) {
          if (spread >= groups) continue;
          const uint32_t tokens = u32(std::bit_ceil(product.tokens));
          if (tokens == 1) shapes.push_back({threads, lanes, teams, depth, tiles, 1, 1, spread});
          if (tokens > 1 || spread == 0) shapes.push_back({threads, lanes, teams, depth, tiles, tokens, 0, spread});
        }
      }
    }
  }
  const uint32_t best_threads = gpu.kind == GpuKind::kDiscrete ? 512 : 128;
  return fitting(std::move(shapes), product, gpu, matvec_shared_bytes, [&](const Shape& shape) {
    const size_t groups = ceil_div(bundle.tiles, group_tiles(shape)) * product.copies;
    const size_t running = shape.spread > 0 ? shape.spread : groups;
    return distance(shape.threads, best_threads) + distance(static_cast<double>(running * shape.threads), 131072) +
           distance(shape.teams * shape.tiles, least_tiles) / 2 + (shape.fused != 0 ? 0 : 1.5);
  });
}

std::vector<Shape> matmul_shapes(const ProductCase& product, const GpuProfile& gpu) {
  if (product.tier == Tier::kHalf) return half_matmul_shapes(product, gpu);
  const bool is_matrix = product.tier == Tier::kMatrix;
  const uint32_t team_threads = is_matrix ? gpu.subgroup : kTileRows;
  const size_t slices = slices_of(product.bundle.columns);

  std::vector<Shape> shapes;
  for (const uint32_t team_count : {2U, 4U, 8U, 16U}) {
    for (uint32_t teams = 1; teams <= std::min(team_count, 4U); teams *= 2) {
      for (const uint32_t tiles : {2U, 4U}) {
        for (const uint32_t tokens : is_matrix ? std::array{16U, 32U, 64U} : std::array{2U, 4U, 8U}) {
          for (const uint32_t depth : {1U, 2U, 4U}) {
            if (slices % depth != 0 || team_count * team_threads < (is_matrix ? kTileRows : 64)) continue;
            shapes.push_back({.threads = team_count * team_threads,
                              .teams = teams,
                              .depth = depth,
                              .tiles = tiles,
                              .tokens = tokens});
          }
        }
      }
    }
  }
  const double best_tokens =
      std::clamp(static_cast<double>(product.tokens) * (product.copies > 1 ? 2 : 1), 16.0, is_matrix ? 128.0 : 64.0);
  const double best_tiles = std::min(static_cast<double>(product.bundle.tiles), 8.0);
  return fitting(std::move(shapes), product, gpu, matmul_shared_bytes, [&](const Shape& shape) {
    const size_t tokens = group_tokens(shape, product.tier, gpu);
    const size_t groups =
        ceil_div(product.bundle.tiles, group_tiles(shape)) * ceil_div(product.tokens, tokens) * product.copies;
    return distance(static_cast<double>(tokens), best_tokens) +
           distance(static_cast<double>(group_tiles(shape)), best_tiles) +
           1.5 * distance(static_cast<double>(std::min<size_t>(groups, 256)), 256) +
           distance(shape.threads, team_threads * (is_matrix ? 8 : 16)) / 2 +
           distance(shape.depth, product.encoding == kFloats ? 1 : 2) / 2 + distance(shape.tiles, 4) / 4;
  });
}

}  // namespace tovrin::gpu
