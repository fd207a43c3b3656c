// What the delta net's kernel is given. It works on raw memory, allocates nothing and knows no threads.
#pragma once

#include <cstddef>

namespace tovrin::cpu {

// The most that one call takes. From 8 to 32 are about as fast on Zen 3.
inline constexpr size_t kDeltaTokens = 16;

// The widest strip of value columns in any instruction set.
inline constexpr size_t kStripColumns = 32;

// One value head, in floats. Its channels are its key head's q and k and its own v, each padded with zeros.
//
// The paper's state is scale * (matrix + key update^T): the last token's update waits to be added while the next token
// reads the matrix anyway, and the decay gathers in `scale`. So a token costs one pass, of three multiply-adds an
// element. All zeros is the state before the first token.
//   matrix   [strip][key_dim][column of the strip]
//   key      [padded_keys]
//   update   [padded_values]
//   scale    one float, on a cache line of its own
//   history  [taps - 1][channels], oldest first. Value heads that share a key head each keep a copy of its part
struct DeltaLayout {
  size_t key_dim;
  size_t value_dim;
  size_t taps;           // of the convolution
  size_t padded_keys;    // a multiple of kTileRows
  size_t padded_values;  // a multiple of kStripColumns
  size_t channels;
  size_t key_at;
  size_t update_at;
  size_t scale_at;
  size_t history_at;
  size_t floats;
};

// Part of some rows that the caller is about to use.
struct UpcomingRows {
  const float* first;
  size_t stride;
  size_t rows;  // no more than the task has tokens
  size_t columns;
};

// Some consecutive tokens of one value head. The history is the caller's to keep.
struct DeltaTask {
  DeltaLayout head;
  size_t tokens;
  const float* inputs;   // [taps - 1 + tokens][channels], before the convolution
  const float* weights;  // [taps][channels]
  const float* decays;   // for each token
  const float* rates;    // for each token: beta
  float epsilon;         // of the L2 norms
  const float* from;     // the state before the tokens, aligned to 64 bytes
  float* to;             // written: the state after them. May be `from`
  float* mixed;          // scratch: [tokens][channels]
  float* outs;           // written: [tokens][padded_values]

  // Fetched between the passes. A head's part of a row is too short for the processor to see it coming.
  const UpcomingRows* upcoming;
  size_t upcoming_count;
};

}  // namespace tovrin::cpu
