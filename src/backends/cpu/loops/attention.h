#pragma once

#include "backends/cpu/loops/float_product.h"
#include "base/half.h"

namespace tovrin::cpu {

template <class Simd>
struct AttentionLoops {
  using V = Vectors<Simd>;
  using Floats = typename Simd::Floats;
  using Product = FloatLoops<Simd, WeightFormat::F16>;
  static constexpr size_t kGroup = Simd::kFloatRows;  // queries that go through the products together

  static void store_key_and_value(const HeadLayout& head, const float* key, const float* value, size_t slot,
                                  uint16_t* page) {
    uint16_t* keys = page + slot / kTileRows * head.head_dim * kTileRows + slot % kTileRows;
    uint16_t* values = page + head.values_at + slot * kTileRows;
    V::for_each(head.head_dim, [&](size_t at, size_t lanes) __attribute__((always_inline)) {
      uint16_t halves[V::kLanes];
      // An infinite key could score minus infinity, and drop out unnoticed.
      Simd::store_halves(halves, V::nan_unless_below(kHalfOverflow, V::load(key + at, lanes)));
      for (size_t lane = 0; lane < lanes; ++lane) keys[(at + lane) * kTileRows] = halves[lane];
      Simd::store_halves(values + at / kTileRows * kPageTokens * kTileRows + at % kTileRows,
                         V::load(value + at, lanes));
    });
    for (size_t at = head.head_dim; at < head.padded_dim; ++at) {
      values[at / kTileRows * kPageTokens * kTileRows + at % kTileRows] = 0;
    }
  }

  // The keys that any query of a group sees. All of them have been stored. A query gives weight 0 to those that it
  // does not see, which changes no bit unless their values are not finite, and that fails the step anyway.
  static KeyRange group_range(const AttentionTask& task, size_t first_query) {
    return {task.visible[first_query].begin, task.visible[V::least(first_query + kGroup, task.query_count) - 1].end};
  }

  // Calls `use(page, keys, first_query, queries)` for each page and each group that sees some of it.
  template <typename Use>
  static void for_each_page_and_group(const AttentionTask& task, const Use& use) {
    for (size_t page = 0; page < kSegmentPages; ++page) {
      for (size_t query = 0; query < task.query_count; query += kGroup) {
        const KeyRange range = group_range(task, query);
        const KeyRange keys{V::most(range.begin, page * kPageTokens), V::least(range.end, (page + 1) * kPageTokens)};
        if (keys.begin < keys.end) use(task.pages[page], keys, query, V::least(kGroup, task.query_count - query));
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

  static void attend(const AttentionTask& task) {
    const HeadLayout& head = task.head;
    for_each_page_and_group(task, [&](const uint16_t* page, KeyRange keys, size_t query, size_t queries) {
      const size_t first_key = keys.begin / kTileRows * kTileRows;
      Product::multiply({.a = task.queries + query * head.head_dim,
                         .a_stride = head.head_dim,
                         .rows = queries,
                         .tiles = reinterpret_cast<const std::byte*>(page + first_key % kPageTokens * head.head_dim),
                         .tile_stride = head.head_dim * Product::kStepBytes,
                         .tile_count = (keys.end - first_key + kTileRows - 1) / kTileRows,
                         .depth = head.head_dim,
                         .out = task.scores + query * kSegmentKeys + first_key,
                         .out_stride = kSegmentKeys,
                         .resume = false});
    });

    for (size_t query = 0; query < task.query_count; ++query) {
      weigh(task.scores + query * kSegmentKeys, task.visible[query], group_range(task, query / kGroup * kGroup),
            task.partials + query * head.partial_floats + head.padded_dim);
    }

    for_each_page_and_group(task, [&](const uint16_t* page, KeyRange keys, size_t query, size_t queries) {
      const uint16_t* values = page + head.values_at + keys.begin % kPageTokens * kTileRows;
      Product::multiply({.a = task.scores + query * kSegmentKeys + keys.begin,
                         .a_stride = kSegmentKeys,
                         .rows = queries,
                         .tiles = reinterpret_cast<const std::byte*>(values),
                         .tile_stride = kPageTokens * Product::kStepBytes,
                         .tile_count = head.padded_dim / kTileRows,
                         .depth = keys.end - keys.begin,
                         .out = task.partials + query * head.partial_floats,
                         .out_stride = head.partial_floats,
                         .resume = keys.begin > task.visible[query].begin});
    });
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
