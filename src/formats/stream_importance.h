#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "formats/tensor.h"

namespace tovrin {

// What an error costs in each column of a matrix that reads the residual stream, estimated with no text.
//
// A few channels of the stream are tens of times as large as the rest, and so are the errors of the weights that they
// meet. The embedding starts the stream and is large in many of the same channels, so the estimate is the mean square
// of each of its columns.
class StreamImportance {
 public:
  explicit StreamImportance(Tensor embedding) : embedding_(std::move(embedding)) {}

  // As fit_row() takes it. The first call reads a sample of the embedding's rows. Safe to call from several threads.
  std::span<const float> columns() const;

 private:
  Tensor embedding_;
  mutable std::mutex mutex_;
  mutable std::optional<std::vector<float>> columns_;
};

}  // namespace tovrin
