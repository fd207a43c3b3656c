#include "engine/lookup_reader.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace tovrin {

LookupReader::LookupReader(const Graph& graph, const StepLimits& limits) : graph_(graph) {
  for (const Lookup& lookup : graph.lookups) {
    const Value& value = graph.values[lookup.out];
    stored_.resize(std::max(stored_.size(), lookup.table.row_bytes()));
    decoded_.resize(std::max(decoded_.size(), lookup.table.columns));
    rows_.resize(std::max(rows_.size(), limits.rows(value.rows) * value.width));
  }
}

void LookupReader::write_rows(const Batch& batch, Executor& executor) {
  for (const Lookup& lookup : graph_.lookups) {
    const auto [width, set] = graph_.values[lookup.out];
    const FormatInfo& format = format_info(lookup.table.format);
    const size_t lead = lookup.first_column % format.block_weights;
    const std::span<float> blocks = std::span(decoded_).first(round_up(lead + width, format.block_weights));
    for (size_t r = 0; r < batch.count(set); ++r) {
      lookup.table.read_rows(static_cast<size_t>(batch.row(set, r).token), 1, stored_.data());
      format.decode(&stored_[format.row_bytes(lookup.first_column - lead)], blocks);
      std::ranges::transform(blocks.subspan(lead, width), &rows_[r * width],
                             [scale = lookup.scale](float x) { return x * scale; });
    }
    executor.write(lookup.out, std::span(rows_).first(batch.count(set) * width));
  }
}

}  // namespace tovrin
