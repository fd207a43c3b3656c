#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "backends/cpu/kernel_table.h"
#include "base/error.h"

namespace tovrin::cpu {

// The routines that a plan chose, by op and format. Each has one for each range of rows, which makes two or so.
class RoutineIndex {
 public:
  RoutineIndex(const KernelChoices& choices, std::span<const Routine> table, bool prefers_triples) {
    for (const FormatInfo& info : weight_formats()) formats_ = std::max(formats_, column(info.format) + 1);
    ranges_.resize(std::variant_size_v<Op::Action> * formats_);
    for (const Kernel& row : choices.chosen) {
      Routine routine = table[row.id];
      if (prefers_triples && routine.format != nullptr && routine.format->in_triples != nullptr) {
        routine.format = routine.format->in_triples;
        routine.multiply = routine.format->multiply_many;
      }
      const auto add = [&](std::optional<WeightFormat> format) {
        if (row.handles(row.op, format, 1)) ranges_[place(row.op, format)].push_back({row.max_rows, routine});
      };
      add(std::nullopt);
      for (const FormatInfo& info : weight_formats()) add(info.format);
    }
  }

  const Routine& find(OpKind op, std::optional<WeightFormat> format, size_t rows) const {
    const std::vector<Range>& ranges = ranges_[place(op, format)];
    const auto range = std::ranges::find_if(ranges, [&](const Range& each) { return rows <= each.max_rows; });
    TOVRIN_ASSERT(range != ranges.end());
    return range->routine;
  }

 private:
  struct Range {
    size_t max_rows;
    Routine routine;
  };

  static size_t column(std::optional<WeightFormat> format) { return format ? static_cast<size_t>(*format) + 1 : 0; }

  size_t place(OpKind op, std::optional<WeightFormat> format) const {
    return static_cast<size_t>(op) * formats_ + column(format);
  }

  size_t formats_ = 1;
  std::vector<std::vector<Range>> ranges_;
};

}  // namespace tovrin::cpu
