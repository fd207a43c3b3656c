#include "engine/lookup_reader.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace tovrin {

// One thread takes about as long over a prompt's rows as a large GPU does over the rest.
LookupReader::LookupReader(const Graph& graph, const Plan& plan)
    : graph_(graph),
      pool_(plan.device.gpu && !graph.lookups.empty() ? std::clamp<size_t>(plan.device.threads, 1, 8) : 1),
      scratch_(pool_.size()) {
  for (const Lookup& lookup : graph.lookups) {
    const Value& value = graph.values[lookup.out];
    for (auto& [stored, decoded] : scratch_) {
      stored.resize(std::max(stored.size(), lookup.table.row_bytes()));
      decoded.resize(std::max(decoded.size(), lookup.table.columns));
    }
    rows_.resize(std::max(rows_.size(), plan.limits.rows(value.rows) * value.width));
  }
}

void LookupReader::write_rows(const Batch& batch, Executor& executor) {
  for (const Lookup& lookup : graph_.lookups) {
    const size_t width = graph_.values[lookup.out].width;
    const RowSet set = graph_.values[lookup.out].rows;
    const FormatInfo& format = format_info(lookup.table.format);
    const size_t lead = lookup.first_column % format.block_weights;
    pool_.for_each(batch.count(set), [&](size_t r, size_t thread) {
      auto& [stored, decoded] = scratch_[thread];
      const std::span<float> blocks = std::span(decoded).first(round_up(lead + width, format.block_weights));
      lookup.table.read_rows(static_cast<size_t>(batch.row(set, r).token), 1, stored.data());
      format.decode(&stored[format.row_bytes(lookup.first_column - lead)], blocks);
      std::ranges::transform(blocks.subspan(lead, width), &rows_[r * width],
                             [scale = lookup.scale](float x) { return x * scale; });
    });
    executor.write(lookup.out, std::span(rows_).first(batch.count(set) * width));
  }
}

}  // namespace tovrin
