// What an instruction set's kernels are given. They work on raw memory, allocate nothing and know no threads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/delta_net.h"
#include "backends/cpu/matmul.h"
#include "state/page_pool.h"

namespace tovrin::cpu {

// Attention works on segments of keys fixed by absolute position, and merges them in order. So its bits depend neither
// on how a prompt is cut into steps nor on which thread took which segment.
inline constexpr size_t kSegmentPages = 4;
inline constexpr size_t kSegmentKeys = kSegmentPages * kPageTokens;
inline constexpr size_t kTaskQueries = 48;

// In Q8_0, this many elements of one position share a scale.
inline constexpr size_t kCacheBlock = 32;

// One block of the keys at kTileRows positions. The four codes of a quad are in the order 0, 2, 1, 3, so that shifts
// alone widen them to pairs.
struct KeyBlock {
  uint16_t scales[kTileRows];
  int8_t codes[kCacheBlock / 4][kTileRows][4];
};

// One head's part of a page. Keys and values are both tiles, so attention needs no horizontal sums:
//   keys in F16     [position / 16][element][position % 16]
//   keys in Q8_0    [position / 16][block] of KeyBlock
//   values          [element / 16][position][element % 16] of halves or codes, with zeros after the last element
//   their scales    [block][position], in Q8_0 only. They come before the codes
struct HeadLayout {
  bool byte_keys;
  bool byte_values;
  size_t head_dim;
  size_t padded_dim;  // a multiple of kTileRows
  size_t blocks;
  size_t key_tile_bytes;
  size_t value_scales_at;  // in bytes
  size_t values_at;
  size_t bytes;
  size_t query_floats;  // the room that a prepared query takes

  // A query's result over some keys: padded_dim floats of sum(weight * value), the greatest score, and sum(weight),
  // where weight = exp(score - greatest). A sum of 0 means no keys.
  size_t partial_floats;
};

struct KeyRange {
  size_t begin;
  size_t end;
};

struct AttentionTask {
  HeadLayout head;
  const float* queries;  // [query_count][query_floats], from `prepare_query`
  size_t query_count;
  const KeyRange* visible;  // for each query, within the segment. Neither end decreases from one query to the next
  const std::byte* pages[kSegmentPages];  // null where no query sees the page
  float* scores;                          // scratch: [query_count][kSegmentKeys]
  float* partials;                        // written: [query_count][partial_floats]
};

// In the row kernels, `out` may be the same as an input.
struct Kernels {
  const FormatKernels* formats;
  size_t format_count;

  void (*add)(const float* a, const float* b, size_t count, float* out);
  void (*scale)(const float* x, float factor, size_t count, float* out);
  void (*add_scaled)(const float* x, float factor, size_t count, float* sum);
  void (*rms_norm)(const float* x, const float* gain, float epsilon, size_t count, float* out);
  void (*silu_gate)(const float* gate, const float* up, size_t count, float* out);
  void (*gelu_gate)(const float* gate, const float* up, size_t count, float* out);
  void (*sigmoid_gate)(const float* gate, const float* x, size_t count, float* out);
  void (*softcap)(const float* x, float cap, size_t count, float* out);
  void (*turn)(float* head, const float* cosines_then_sines, size_t pairs);

  void (*store_half_key)(const HeadLayout& head, const float* key, size_t slot, std::byte* page);
  void (*store_half_value)(const HeadLayout& head, const float* value, size_t slot, std::byte* page);
  void (*prepare_query)(const HeadLayout& head, const float* query, float scale, float* out);
  void (*attend)(const AttentionTask& task);
  void (*merge)(const HeadLayout& head, const float* partial, float* total);

  void (*advance_delta_net)(const DeltaTask& task);
  size_t delta_strip_columns;
};

}  // namespace tovrin::cpu
