#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/output_file.h"
#include "base/progress.h"
#include "base/thread_pool.h"
#include "formats/recipe.h"
#include "formats/text_source.h"

namespace tovrin {

// A GGUF file of a model from any reader, worked out in full before a matrix is read.
class GgufWriter {
 public:
  // The checkpoint's tensors must have the shapes that its settings call for, which recording its graph checks. Throws
  // if GGUF cannot state the model, and tells `warn` of what it can state only in part.
  GgufWriter(Checkpoint checkpoint, const TextSource& text, const Recipe& recipe, const Notify& warn);

  const std::vector<Tensor>& tensors() const { return tensors_; }
  const RecipeCounts& counts() const { return counts_; }
  uint64_t file_bytes() const { return file_bytes_; }

  // Holds a few MiB of one tensor at a time. The bytes do not depend on the threads. Throws if a weight is not finite
  // or overflows its format. Leaves it to the caller to finish `file`.
  void write(OutputFile& file, ThreadPool& pool, const Progress& progress = {}) const;

 private:
  std::filesystem::path source_;  // for messages
  std::string header_;
  std::vector<Tensor> tensors_;
  RecipeCounts counts_;
  uint64_t file_bytes_ = 0;
};

}  // namespace tovrin
