#include "backends/cpu/kernel_table.h"

#include <fmt/format.h>

namespace tovrin::cpu {

KernelTable make_kernel_table() {
  KernelTable table;
  for (const InstructionSet& set : instruction_sets()) {
    const auto add = [&](Kernel row, Routine routine) {
      row.id = table.rows.size();
      row.name = fmt::format("{} {}{}", set.name, name_of(row.op), row.name);
      row.needs = set.needs;
      routine.kernels = set.kernels;
      table.rows.push_back(std::move(row));
      table.routines.push_back(routine);
    };

    for (const OpKind op :
         {OpKind::kEmbed, OpKind::kRopeStore, OpKind::kAttention, OpKind::kSelectRows, OpKind::kSoftcap, OpKind::kRoute,
          OpKind::kDeltaNet, OpKind::kMix, OpKind::kLayerNorm, OpKind::kActivate, OpKind::kPool}) {
      add({.op = op}, {});
    }
    for (const FormatKernels& kernels : std::span(set.kernels->formats, set.kernels->format_count)) {
      const std::string_view format = format_info(kernels.format).name;
      for (const OpKind op : {OpKind::kLinear, OpKind::kGatedLinear, OpKind::kExperts}) {
        add({.name = fmt::format(" {} few", format), .op = op, .format = kernels.format, .max_rows = kFewTokens},
            {.format = &kernels, .multiply = kernels.multiply_few});
        add({.name = fmt::format(" {} many", format), .op = op, .format = kernels.format},
            {.format = &kernels, .multiply = kernels.multiply_many});
      }
    }
  }
  return table;
}

}  // namespace tovrin::cpu
