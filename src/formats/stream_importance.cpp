#include "formats/stream_importance.h"

#include <algorithm>
#include <cmath>

namespace tovrin {
namespace {

// Empty if the embedding is damaged or mostly zero.
std::vector<float> relative_column_energies(const Tensor& embedding) {
  constexpr size_t kSampledRows = 4096;
  // Times the median. It is only an estimate, so no column may be ignored or take over its block.
  constexpr double kLeast = 0.25;
  constexpr double kMost = 64;

  std::vector<double> energies(embedding.columns);
  const size_t samples = std::min(kSampledRows, embedding.rows);
  for (size_t sample = 0; sample < samples; ++sample) {
    const std::vector<float> row = read_floats(row_range(embedding, sample * embedding.rows / samples, 1));
    for (size_t column = 0; column < row.size(); ++column) energies[column] += double{row[column]} * row[column];
  }
  if (!std::ranges::all_of(energies, [](double energy) { return std::isfinite(energy); })) return {};
  std::vector<double> sorted = energies;
  std::ranges::sort(sorted);
  const double median = sorted[sorted.size() / 2];
  if (median == 0) return {};

  std::vector<float> relative(energies.size());
  std::ranges::transform(energies, relative.begin(),
                         [&](double energy) { return static_cast<float>(std::clamp(energy / median, kLeast, kMost)); });
  return relative;
}

}  // namespace

std::span<const float> StreamImportance::columns() const {
  const std::scoped_lock lock(mutex_);
  if (!columns_) columns_ = relative_column_energies(embedding_);
  return *columns_;
}

}  // namespace tovrin
