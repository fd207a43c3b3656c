// 8-bit activations times tiles of quantised weights.
#pragma once

#include "backends/cpu/loops/block_product.h"
#include "backends/cpu/loops/chunk_prefetcher.h"

namespace tovrin::cpu {

// With another `Product`, only `multiply_few` may be used.
template <class Simd, class Format, class Product = BlockProduct<Simd, Format::kShape>>
struct QuantizedLoops {
  using V = Vectors<Simd>;
  using Words = typename Simd::Words;
  using Ints = typename Simd::Ints;
  using Scales = typename Product::Scales;
  using Input = typename Product::Input;
  using InputBlock = typename Input::Block;
  using Packed = PackedBlock<Simd, Format>;
  static constexpr size_t kPerTile = V::kPerTile;
  static constexpr size_t kTaskVectors = kTaskTiles * kPerTile;
  static constexpr size_t kSlices = Product::kSlices;
  static constexpr size_t kQuads = Format::kShape.slice_quads();
  static constexpr size_t kChunkBlocks = Input::kChunkBlocks;
  static constexpr size_t kSliceBytes = Packed::kBytes / kSlices;

  // Asks for a slice of every tile, a line from each tile in turn: requests that come in bursts get less of the
  // memory's bandwidth. Formats with codebooks read their blocks out of order, and so ask a block earlier. Instructions
  // limit them rather than memory, so each tile simply asks for its own lines. So it does on Arm, whose four
  // vectors to a tile would ask for each line several times.
  struct Prefetcher {
    static constexpr size_t kDistance = Format::kReadsInOrder ? 1024 : 512 + Packed::kBytes;  // tuned on Zen 3 and 5
    static constexpr size_t kOneStreamDistance = 8192;                                        // tuned on Zen 5
    static constexpr size_t kShareBytes = kSliceBytes / kTaskVectors;
    size_t streams[kTaskTiles];
    size_t step;
    size_t tile_stride;

    explicit Prefetcher(const MatmulTask& task)
        : step(kSliceBytes / (task.tile_count * kPerTile)), tile_stride(task.tile_stride) {
      for (size_t i = 0; i < kTaskTiles; ++i) {
        streams[i] = (task.one_stream ? kOneStreamDistance : kDistance) + i % task.tile_count * task.tile_stride +
                     i / task.tile_count * kShareBytes;
      }
    }

    // The share of one vector of rows.
    TOVRIN_INLINE void fetch(const std::byte* slice, size_t tile, size_t part) const {
      if constexpr (Format::kReadsInOrder && !Simd::kSignedDots) {
        TOVRIN_UNROLL
        for (size_t at = 0; at < kShareBytes; at += 64) {
          TOVRIN_UNROLL
          for (const size_t stream : streams) __builtin_prefetch(slice + (tile * kPerTile + part) * step + stream + at);
        }
      } else if (part == 0) {
        const std::byte* lines = slice + tile * tile_stride + kDistance;
        if constexpr (Simd::kSignedDots) asm("" : "+r"(lines));  // or GCC keeps a register for each line
        TOVRIN_UNROLL
        for (size_t at = 0; at < kSliceBytes; at += 64) __builtin_prefetch(lines + at);
      }
    }
  };

  TOVRIN_INLINE static void expand(const Packed& block, size_t slice, Words (&codes)[kQuads]) {
    Format::expand(block, slice, codes);
    Product::adapt(codes);
  }

  static void clear_sums(const MatmulTask& task) { std::memset(task.sums, 0, task.tokens * kTaskRows * sizeof(float)); }

  static void apply_row_scales(const MatmulTask& task) {
    for (size_t t = 0; t < task.tokens; ++t) {
      const float scale = Input::row_scale(task.input, task.first_token + t);
      float* sums = task.sums + t * kTaskRows;
      for (size_t at = 0; at < kTaskRows; at += V::kLanes) V::store(sums + at, V::load(sums + at) * scale);
    }
  }

  // Expands a slice in registers, and runs every token against it. The tiles take turns, so that their streams from
  // memory advance together.
  template <size_t kMostTokens>
  [[gnu::noinline]] static void stream_tiles(const MatmulTask task) {
    const size_t tokens = kMostTokens == 1 ? 1 : task.tokens;
    const Prefetcher ahead(task);
    for (size_t b = 0; b < task.input.columns / Format::kShape.weights; ++b) {
      const InputBlock* x = Input::chunk(task.input, b / kChunkBlocks, task.first_token) + b % kChunkBlocks;
      const std::byte* blocks = task.tiles + b * Packed::kBytes;
      Scales scales[kSlices > 1 ? kTaskVectors : 1];
      typename Packed::WideWords wide[kTaskVectors];
      Ints totals[kSlices > 1 ? kTaskVectors : 1][kMostTokens][1][1];
      if constexpr (kSlices > 1) {
        TOVRIN_NO_UNROLL
        for (size_t v = 0; v < task.tile_count * kPerTile; ++v) {
          const Packed block{blocks + v / kPerTile * task.tile_stride, v % kPerTile};
          scales[v].read(block);
          block.widen(wide[v]);
          for (size_t t = 0; t < tokens; ++t) totals[v][t][0][0] = Simd::in_order(Ints{});
        }
      }

      TOVRIN_NO_UNROLL
      for (size_t slice = 0; slice < kSlices; ++slice) {
        TOVRIN_NO_UNROLL
        for (size_t tile = 0; tile < task.tile_count; ++tile) {
          const std::byte* first_block = task.tiles + tile * task.tile_stride;
          V::forget_memory();
          TOVRIN_UNROLL
          for (size_t part = 0; part < kPerTile; ++part) {
            ahead.fetch(blocks + slice * kSliceBytes, tile, part);
            if constexpr (!Format::kReadsInOrder) V::forget_memory();  // look-ups leave no registers for the inputs
            const size_t v = tile * kPerTile + part;
            Words codes[kQuads];
            const auto packed = Packed::at(first_block, b, part, wide[v]);
            expand(packed, slice, codes);
            const auto code = [&](size_t quad, size_t /*v*/) TOVRIN_INLINE_LAMBDA { return codes[quad]; };
            if constexpr (kSlices == 1) scales[0].read(packed);
            TOVRIN_NO_UNROLL
            for (size_t t = 0; t < tokens; ++t) {
              if constexpr (kSlices > 1) {
                Product::add_slice(code, &scales[v], x + t * kChunkBlocks, slice, totals[v][t]);
              } else {
                Ints total[1][1];
                Product::add_slice(code, scales, x + t * kChunkBlocks, slice, total);
                Product::add_total(total[0][0], scales[0], x[t * kChunkBlocks],
                                   task.sums + t * kTaskRows + v * V::kLanes);
              }
            }
          }
        }
      }

      if constexpr (kSlices > 1) {
        for (size_t t = 0; t < tokens; ++t) {
          TOVRIN_NO_UNROLL
          for (size_t v = 0; v < task.tile_count * kPerTile; ++v) {
            Product::add_total(totals[v][t][0][0], scales[v], x[t], task.sums + t * kTaskRows + v * V::kLanes);
          }
        }
      }
    }
  }

  static void multiply_few(const MatmulTask& task) {
    clear_sums(task);
    MatmulTask part = task;
    if (task.one_stream) part.tile_count = 1;
    for (size_t tile = 0; tile < task.tile_count; tile += part.tile_count) {
      part.tiles = task.tiles + tile * task.tile_stride;
      part.sums = task.sums + tile * kTileRows;
      task.tokens == 1 ? stream_tiles<1>(part) : stream_tiles<kFewTokens>(part);
    }
    apply_row_scales(task);
  }

  // Vectors past the task's last tile repeat that tile.
  TOVRIN_INLINE static void fill_panel(const MatmulTask& task, size_t panel_index, size_t first_block, size_t blocks,
                                       auto& panel) {
    constexpr size_t kVectors = Product::kPanelVectors;
    Packed rows[kVectors];
    typename Packed::WideWords wide[kVectors];
    TOVRIN_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      const size_t vector = panel_index * kVectors + v;
      const size_t tile = kVectors > kPerTile ? V::least(vector / kPerTile, task.tile_count - 1) : vector / kPerTile;
      rows[v] = {task.tiles + tile * task.tile_stride + first_block * Packed::kBytes, vector % kPerTile, wide[v]};
    }

    TOVRIN_NO_UNROLL
    for (size_t b = 0; b < blocks; ++b) {
      TOVRIN_UNROLL
      for (size_t v = 0; v < kVectors; ++v) rows[v].widen(wide[v]);
      TOVRIN_UNROLL
      for (size_t v = 0; v < kVectors; ++v) panel.blocks[b].scales[v].read(rows[v]);
      TOVRIN_NO_UNROLL
      for (size_t slice = 0; slice < kSlices; ++slice) {
        TOVRIN_UNROLL
        for (size_t v = 0; v < kVectors; ++v) {
          Words codes[kQuads];
          expand(rows[v], slice, codes);
          TOVRIN_UNROLL
          for (size_t quad = 0; quad < kQuads; ++quad) panel.blocks[b].codes[slice][quad][v] = codes[quad];
        }
      }
      TOVRIN_UNROLL
      for (Packed& block : rows) block.advance();
    }
  }

  static void multiply_many(const MatmulTask& given) {
    const MatmulTask task = given;  // which the stores to the panels then cannot change
    constexpr size_t kStep = Simd::kQuantizedRows;
    constexpr size_t kChunkBytes = kChunkBlocks * Packed::kBytes;
    const size_t panel_count = (task.tile_count * kPerTile + Product::kPanelVectors - 1) / Product::kPanelVectors;
    const size_t row_blocks = task.input.columns / Format::kShape.weights;
    const size_t bytes_a_call = kChunkBytes / (panel_count * ((task.tokens + kStep - 1) / kStep)) + 1;
    typename Product::Panel panels[kTaskVectors / Product::kPanelVectors];

    clear_sums(task);
    for (size_t first_block = 0; first_block < row_blocks; first_block += kChunkBlocks) {
      const size_t blocks = V::least(kChunkBlocks, row_blocks - first_block);
      for (size_t p = 0; p < panel_count; ++p) fill_panel(task, p, first_block, blocks, panels[p]);

      ChunkPrefetcher ahead(task, first_block + blocks, row_blocks, Packed::kBytes, bytes_a_call);
      const InputBlock* x = Input::chunk(task.input, first_block / kChunkBlocks, task.first_token);
      for (size_t t = 0; t < task.tokens; t += kStep) {
        for (size_t p = 0; p < panel_count; ++p) {
          ahead.fetch();
          float* results = task.sums + t * kTaskRows + p * Product::kPanelVectors * V::kLanes;
          V::template with_constant<kStep>(V::least(kStep, task.tokens - t), [&]<size_t kTokens>() {
            Product::template multiply_panel<kTokens>(panels[p], blocks, x + t * kChunkBlocks, results);
          });
        }
      }
    }
    apply_row_scales(task);
  }
};

}  // namespace tovrin::cpu
