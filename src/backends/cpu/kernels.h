// What an instruction set's kernels are given. They work on raw memory, allocate nothing and know no threads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/matmul.h"
#include "state/page_pool.h"

namespace tovrin::cpu {

// Attention works on segments of keys fixed by absolute position, and merges them in order. So its bits depend neither
// on how a prompt is cut into steps nor on which thread took which segment.
inline constexpr size_t kSegmentPages = 4;
inline constexpr size_t kSegmentKeys = kSegmentPages * kPageTokens;
inline constexpr size_t kTaskQueries = 48;

// One head's part of a page, in fp16. Both halves are tiles, so attention is two products by the float loop:
//   keys    [position / 16][element][position % 16]
//   values  [element / 16][position][element % 16], with zeros after the last element
struct HeadLayout {
  size_t head_dim;
  size_t padded_dim;  // a multiple of kTileRows
  size_t values_at;   // in halves
  size_t halves;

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
  const float* queries;  // [query_count][head_dim], already scaled
  size_t query_count;
  const KeyRange* visible;  // for each query, within the segment. Neither end decreases from one query to the next
  const uint16_t* pages[kSegmentPages];  // null where no query sees the page
  float* scores;                         // scratch: [query_count][kSegmentKeys]
  float* partials;                       // written: [query_count][partial_floats]
};

// In the row kernels, `out` may be the same as an input.
struct Kernels {
  const FormatKernels* formats;
  size_t format_count;

  void (*add)(const float* a, const float* b, size_t count, float* out);
  void (*scale)(const float* x, float factor, size_t count, float* out);
  void (*rms_norm)(const float* x, const float* gain, float epsilon, size_t count, float* out);
  void (*silu_gate)(const float* gate, const float* up, size_t count, float* out);
  void (*gelu_gate)(const float* gate, const float* up, size_t count, float* out);
  void (*softcap)(const float* x, float cap, size_t count, float* out);
  void (*turn)(float* head, const float* cosines_then_sines, size_t pairs);

  void (*store_key_and_value)(const HeadLayout& head, const float* key, const float* value, size_t slot,
                              uint16_t* page);
  void (*attend)(const AttentionTask& task);
  void (*merge)(const HeadLayout& head, const float* partial, float* total);
};

}  // namespace tovrin::cpu
