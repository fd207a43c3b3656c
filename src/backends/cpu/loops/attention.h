#pragma once

#include "backends/cpu/loops/byte_scores.h"
#include "backends/cpu/loops/denormals.h"
#include "backends/cpu/loops/digit_scores.h"
#include "backends/cpu/loops/float_product.h"
#include "backends/cpu/loops/rows.h"
#include "base/half.h"

namespace tovrin::cpu {

template <class Simd>
struct AttentionLoops {
  using V = Vectors<Simd>;
  using Floats = typename Simd::Floats;
  using Halves = FloatLoops<Simd, WeightFormat::F16>;
  using Bytes = FloatLoops<Simd, WeightFormat::Q8_0>;
  using Scores = std::conditional_t<Simd::kSignedDots, DigitScores<Simd>, ByteScores<Simd>>;
  static constexpr size_t kGroup = Simd::kFloatRows;  // queries that go through the products together

  static void store_half_key(const HeadLayout& head, const float* key, size_t slot, std::byte* page) {
    uint16_t* keys = reinterpret_cast<uint16_t*>(page + slot / kTileRows * head.key_tile_bytes) + slot % kTileRows;
    V::for_each(head.head_dim, [&](size_t at, size_t lanes) TOVRIN_INLINE_LAMBDA {
      uint16_t halves[V::kLanes];
      // An infinite key could score minus infinity, and drop out unnoticed.
      Simd::store_halves(halves, V::nan_unless_below(kHalfOverflow, V::load(key + at, lanes)));
      for (size_t lane = 0; lane < lanes; ++lane) keys[(at + lane) * kTileRows] = halves[lane];
    });
  }

  static void store_half_value(const HeadLayout& head, const float* value, size_t slot, std::byte* page) {
    uint16_t* values = reinterpret_cast<uint16_t*>(page + head.values_at) + slot * kTileRows;
    const auto cell = [&](size_t at) { return values + at / kTileRows * kPageTokens * kTileRows + at % kTileRows; };
    V::for_each(head.head_dim, [&](size_t at, size_t lanes)
                                   TOVRIN_INLINE_LAMBDA { Simd::store_halves(cell(at), V::load(value + at, lanes)); });
    for (size_t at = head.head_dim; at < head.padded_dim; ++at) *cell(at) = 0;
  }

  static void prepare_query(const HeadLayout& head, const float* query, float scale, float* out) {
    if (head.byte_keys) {
      Scores::prepare(head, query, scale, out);
    } else {
      RowLoops<Simd>::scale(query, scale, head.head_dim, out);
    }
  }

  // The keys that any query of a group sees. All of them have been stored. A query gives weight 0 to those that it
  // does not see, which changes no bit unless their values are not finite, and that fails the step anyway.
  static KeyRange group_range(const AttentionTask& task, size_t first_query) {
    return {task.visible[first_query].begin, task.visible[V::least(first_query + kGroup, task.query_count) - 1].end};
  }

  // Calls `use(task, page, keys, first_query, queries)` for each page and each group that sees some of it.
  template <typename Use>
  static void for_each_page_and_group(const AttentionTask& task, const Use& use) {
    for (size_t page = 0; page < kSegmentPages; ++page) {
      for (size_t query = 0; query < task.query_count; query += kGroup) {
        const KeyRange range = group_range(task, query);
        const KeyRange keys{V::most(range.begin, page * kPageTokens), V::least(range.end, (page + 1) * kPageTokens)};
        if (keys.begin < keys.end) use(task, task.pages[page], keys, query, V::least(kGroup, task.query_count - query));
      }
    }
  }

  // Turns one query's scores into weights, with zeros for the keys of `group` that it does not see. Scores outside
  // `visible` may come from cells never written, so they are overwritten unread. A key's lane is fixed by its position.
  static void weigh(float* scores, KeyRange visible, KeyRange group, float* greatest_and_sum) {
    const size_t begin = group.begin / V::kLanes * V::kLanes;
    const size_t end = (group.end + V::kLanes - 1) / V::kLanes * V::kLanes;
    for (size_t key = begin; key < visible.begin; ++key) scores[key] = -kInfinity;
    for (size_t key = visible.end; key < end; ++key) scores[key] = -kInfinity;

    Floats greatest{};
    if (visible.begin < visible.end) {
      greatest = V::splat(-kInfinity);
      for (size_t key = begin; key < end; key += V::kLanes) greatest = V::greater(V::load(scores + key), greatest);
      greatest = V::greatest_in_all_lanes(greatest);
    }
    Floats sum{};
    for (size_t key = begin; key < end; key += V::kLanes) {
      const Floats weight = V::exp(V::load(scores + key) - greatest);
      V::store(scores + key, weight);
      sum += weight;
    }
    greatest_and_sum[0] = greatest[0];
    greatest_and_sum[1] = V::sum_of_lanes(sum);
  }

  static void score(const AttentionTask& task, const std::byte* page, KeyRange keys, size_t query, size_t queries) {
    const HeadLayout& head = task.head;
    const size_t first_key = keys.begin / kTileRows * kTileRows;
    const FloatProduct p{.a = task.queries + query * head.query_floats,
                         .a_stride = head.query_floats,
                         .rows = queries,
                         .tiles = page + first_key % kPageTokens / kTileRows * head.key_tile_bytes,
                         .tile_stride = head.key_tile_bytes,
                         .tile_count = (keys.end - first_key + kTileRows - 1) / kTileRows,
                         .depth = head.head_dim,
                         .out = task.scores + query * kSegmentKeys + first_key,
                         .out_stride = kSegmentKeys,
                         .resume = false};
    if (head.byte_keys) {
      Scores::score(head, p.a, p.rows, p.tiles, p.tile_count, p.out);
    } else {
      Halves::multiply(p);
    }
  }

  // Block by block, with each position's scale folded into its weights. `p.a` and `p.tiles` begin at the slot `first`.
  static void multiply_byte_values(const FloatProduct& p, const uint16_t* scales, size_t first) {
    constexpr size_t kBlockTiles = kCacheBlock / kTileRows;
    alignas(64) float scaled[kGroup][kPageTokens];
    FloatProduct block = p;
    block.a = scaled[0] + first;
    block.a_stride = kPageTokens;
    for (size_t tile = 0; tile < p.tile_count; tile += kBlockTiles, scales += kPageTokens) {
      for (size_t slot = first / V::kLanes * V::kLanes; slot < first + p.depth; slot += V::kLanes) {
        const Floats scale = Simd::load_halves(scales + slot);
        for (size_t row = 0; row < p.rows; ++row)
          V::store(scaled[row] + slot, V::load(p.a - first + row * p.a_stride + slot) * scale);
      }
      block.tiles = p.tiles + tile * p.tile_stride;
      block.tile_count = V::least(kBlockTiles, p.tile_count - tile);
      block.out = p.out + tile * kTileRows;
      Bytes::multiply(block);
    }
  }

  static void add_values(const AttentionTask& task, const std::byte* page, KeyRange keys, size_t query,
                         size_t queries) {
    const HeadLayout& head = task.head;
    const size_t slot = keys.begin % kPageTokens;
    const size_t step_bytes = head.byte_values ? Bytes::kStepBytes : Halves::kStepBytes;
    const FloatProduct p{.a = task.scores + query * kSegmentKeys + keys.begin,
                         .a_stride = kSegmentKeys,
                         .rows = queries,
                         .tiles = page + head.values_at + slot * step_bytes,
                         .tile_stride = kPageTokens * step_bytes,
                         .tile_count = head.padded_dim / kTileRows,
                         .depth = keys.end - keys.begin,
                         .out = task.partials + query * head.partial_floats,
                         .out_stride = head.partial_floats,
                         .resume = keys.begin > task.visible[query].begin};
    if (head.byte_values) {
      const auto* scales = reinterpret_cast<const uint16_t*>(page + head.value_scales_at);
      without_denormals<Simd>([&] { multiply_byte_values(p, scales, slot); });
    } else {
      Halves::multiply(p);
    }
  }

  static void attend(const AttentionTask& task) {
    for_each_page_and_group(task, score);
    for (size_t query = 0; query < task.query_count; ++query) {
      weigh(task.scores + query * kSegmentKeys, task.visible[query], group_range(task, query / kGroup * kGroup),
            task.partials + query * task.head.partial_floats + task.head.padded_dim);
    }
    for_each_page_and_group(task, add_values);
  }

  static void merge(const HeadLayout& head, const float* partial, float* total) {
    const size_t greatest = head.padded_dim;
    const size_t sum = greatest + 1;
    if (partial[sum] == 0) return;
    if (total[sum] == 0) {
      std::memcpy(total, partial, head.partial_floats * sizeof(float));
      return;
    }
    // The side with the smaller maximum is scaled down to the other's.
    const float* high = partial[greatest] > total[greatest] ? partial : total;
    const float* low = high == total ? partial : total;
    const Floats factor = V::exp(V::splat(low[greatest] - high[greatest]));
    for (size_t at = 0; at < head.padded_dim; at += V::kLanes) {
      V::store(total + at, Simd::multiply_add(V::load(low + at), factor, V::load(high + at)));
    }
    total[sum] = low[sum] * factor[0] + high[sum];
    total[greatest] = high[greatest];
  }
};

}  // namespace tovrin::cpu
