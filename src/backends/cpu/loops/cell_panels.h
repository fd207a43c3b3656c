// Expands tiles into the panels of cell_product.h, a chunk of columns at a time, and runs every token against them.
#pragma once

#include "backends/cpu/loops/cell_product.h"
#include "backends/cpu/loops/chunk_prefetcher.h"

namespace tovrin::cpu {

template <class Simd, class Format>
struct CellPanels {
  using V = Vectors<Simd>;
  using Floats = typename Simd::Floats;
  using Words = typename Simd::Words;
  using Tables = SignedTables<Simd, Format>;
  using Packed = PackedBlock<Tables, Format>;
  using Scales = typename DotProduct<Simd, Format>::Scales;
  static constexpr bool kFolded = Simd::kWideSums && Format::kScaledCodesFitBytes;
  using Product = CellProduct<Simd, Format::kShape, kFolded>;
  using Input = typename Product::Input;
  static constexpr size_t kGroups = Input::kGroups;
  static constexpr size_t kSliceGroups = Product::kSliceGroups;
  static constexpr size_t kQuads = Format::kShape.slice_quads();
  static constexpr size_t kCellTokens = Simd::kCellTokens;
  static constexpr size_t kPanelVectors = Simd::kPanelCells / kCellTokens;
  static constexpr size_t kStepTokens = Simd::kQuantizedRows * kCellTokens;

  // These two write one vector of rows to its cells: a number for each row, or a step of quads.
  TOVRIN_INLINE static void put_numbers(Words rows, Words* cells) {
    TOVRIN_UNROLL
    for (size_t c = 0; c < kCellTokens; ++c) cells[c] = kCellTokens == 1 ? rows : Product::join_halves(rows, rows, c);
  }

  TOVRIN_INLINE static void put_step(const Words* quads, Words* cells) {
    if constexpr (kCellTokens == 1) {
      cells[0] = quads[0];
    } else {
      cells[0] = __builtin_shufflevector(quads[0], quads[1], 0, 4, 1, 5);
      cells[1] = __builtin_shufflevector(quads[0], quads[1], 2, 6, 3, 7);
    }
  }

  TOVRIN_INLINE static void put_scales(const Scales& scales, size_t cell, typename Product::PanelBlock& out) {
    put_numbers(Words(kFolded ? -scales.scale : scales.scale), out.scales + cell);
    if constexpr (Input::kHasMinimums) put_numbers(Words(scales.minimum_scale), out.minimum_scales + cell);
    if constexpr (kGroups == 1) {
      put_numbers(Words(Product::Scaling::bias(scales.scale)), out.slices[0].factors[0] + cell);
    } else if constexpr (!kFolded) {
      typename Simd::Ints next{};
      TOVRIN_UNROLL
      for (size_t i = 0; i < kGroups; ++i) {
        const size_t group = kGroups - 1 - i;
        const auto scale = Simd::signed_byte(scales.groups[group / 4], group % 4);
        put_numbers(Words(scale - next), out.slices[group / kSliceGroups].factors[group % kSliceGroups] + cell);
        next = scale;
      }
    }
    if constexpr (Input::kHasMinimums && kGroups > 1) {
      TOVRIN_UNROLL
      for (size_t step = 0; step < kGroups / Product::kStepColumns; ++step) {
        put_step(scales.minimums + step * kCellTokens, out.minimums[step] + cell);
      }
    }
  }

  // By minus the scales, since Q3_K's greatest product is 128.
  TOVRIN_INLINE static void fold_scales(const Scales& scales, size_t slice, Words (&codes)[kQuads]) {
    TOVRIN_UNROLL
    for (size_t quad = 0; quad < kQuads; ++quad) {
      const size_t group = slice * kSliceGroups + 4 * quad / Format::kShape.group_weights;
      const Words in_each_byte = (scales.groups[group / 4] >> group % 4 * 8 & 255U) * kEachByte;
      codes[quad] = Words(SignedBytes(codes[quad]) * -SignedBytes(in_each_byte));
    }
  }

  TOVRIN_INLINE static void fill_block(const std::byte* tile, size_t index, size_t vector,
                                       typename Product::PanelBlock& out) {
    typename Packed::WideWords wide;
    const auto block = Packed::at(tile, index, vector % V::kPerTile, wide);
    const size_t cell = vector % kPanelVectors * kCellTokens;
    block.widen(wide);
    Scales scales;
    scales.read(block);
    put_scales(scales, cell, out);
    TOVRIN_NO_UNROLL
    for (size_t slice = 0; slice < Format::kShape.slices(); ++slice) {
      Words codes[kQuads];
      Format::expand(block, slice, codes);
      Tables::centre(codes);
      if constexpr (kFolded) fold_scales(scales, slice, codes);
      TOVRIN_UNROLL
      for (size_t step = 0; step < kQuads / kCellTokens; ++step) {
        put_step(codes + step * kCellTokens, out.slices[slice].codes[step] + cell);
      }
    }
  }

  // From cells to a row for each token, times its row scale. `cells` may be `sums`.
  TOVRIN_INLINE static void finish(const MatmulTask& task, size_t first, size_t tokens, const float* cells) {
    for (size_t t = 0; t < tokens; t += kCellTokens, cells += kCellTokens * kTaskRows) {
      for (size_t at = 0; at < kTaskRows; at += V::kLanes) {
        const Words a = V::template load<Words>(cells + at);
        const Words b = V::template load<Words>(cells + (kCellTokens - 1) * kTaskRows + at);
        TOVRIN_UNROLL
        for (size_t i = 0; i < kCellTokens; ++i) {
          if (t + i == tokens) break;
          const auto row = Floats(kCellTokens == 1 ? a : Product::join_halves(a, b, i));
          const size_t token = first + t + i;
          V::store(task.sums + token * kTaskRows + at, row * Input::row_scale(task.input, task.first_token + token));
        }
      }
    }
  }

  static void multiply_many(const MatmulTask& given) {
    const MatmulTask task = given;  // which the stores to the panels then cannot change
    const size_t vectors = task.tile_count * V::kPerTile;
    const size_t panel_count = vectors / kPanelVectors;
    const size_t row_blocks = task.input.columns / Format::kShape.weights;
    const size_t last_step = (task.tokens - 1) / kStepTokens * kStepTokens;
    typename Product::Panel panels[kTaskRows / V::kLanes / kPanelVectors];
    float last_cells[kStepTokens * kTaskRows] = {};  // a token without a partner would reach past the sums
    std::memset(task.sums, 0, last_step * kTaskRows * sizeof(float));

    for (size_t first_block = 0; first_block < row_blocks; first_block += Input::kChunkBlocks) {
      const size_t blocks = V::least(Input::kChunkBlocks, row_blocks - first_block);
      for (size_t v = 0; v < vectors; ++v) {
        const std::byte* data = task.tiles + v / V::kPerTile * task.tile_stride + first_block * Packed::kBytes;
        TOVRIN_NO_UNROLL
        for (size_t b = 0; b < blocks; ++b) fill_block(data, b, v, panels[v / kPanelVectors][b]);
      }

      ChunkPrefetcher ahead(task, first_block + blocks, row_blocks, Packed::kBytes,
                            Input::kChunkBlocks * Packed::kBytes / (panel_count * (last_step / kStepTokens + 1)) + 1);
      const auto* x = Input::chunk(task.input, first_block / Input::kChunkBlocks, task.first_token);
      for (size_t t = 0; t < task.tokens; t += kStepTokens) {
        Product::multiply_panels(
            panels, panel_count, blocks, x + t * Input::kChunkBlocks, V::least(kStepTokens, task.tokens - t),
            t < last_step ? task.sums + t * kTaskRows : last_cells, [&]() TOVRIN_INLINE_LAMBDA { ahead.fetch(); });
      }
    }
    finish(task, 0, last_step, task.sums);
    finish(task, last_step, task.tokens - last_step, last_cells);
  }
};

}  // namespace tovrin::cpu
