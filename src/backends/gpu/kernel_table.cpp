#include "backends/gpu/kernel_table.h"

#include <fmt/format.h>

namespace tovrin::gpu {

KernelTable make_kernel_table() {
  constexpr std::pair<std::string_view, Features> kTiers[] = {{"plain", 0},
                                                              {"subgroup", kSubgroups},
                                                              {"int-dot", kIntegerDot},
                                                              {"matrix", kSubgroups | kMatrices},
                                                              {"half", kHalfArithmetic},
                                                              {"image", kImages}};
  KernelTable table;
  const auto add = [&](Tier tier, OpKind op, const FormatInfo* format = nullptr, std::string_view size = {}) {
    const auto [tier_name, needs] = kTiers[static_cast<size_t>(tier)];
    Kernel row{.id = table.rows.size(), .name = fmt::format("{} {}", tier_name, name_of(op)), .op = op, .needs = needs};
    if (format != nullptr) row.format = format->format;
    if (format != nullptr) row.name += fmt::format(" {}", format->name);
    if (!size.empty()) row.name += fmt::format(" {}", size);
    if (size == "few") row.max_rows = kFewRows;
    table.rows.push_back(std::move(row));
    table.tiers.push_back(tier);
  };

  add(Tier::kSubgroup, OpKind::kAttention, nullptr, "few");
  add(Tier::kMatrix, OpKind::kAttention, nullptr, "many");
  for (const OpKind op :
       {OpKind::kRopeStore, OpKind::kAttention, OpKind::kRoute, OpKind::kDeltaNet, OpKind::kLayerNorm}) {
    add(Tier::kSubgroup, op);
    add(Tier::kPlain, op);
  }
  for (const OpKind op : {OpKind::kSelectRows, OpKind::kSoftcap, OpKind::kMix, OpKind::kActivate, OpKind::kPool}) {
    add(Tier::kPlain, op);
  }
  for (const FormatInfo& format : weight_formats()) {
    add(Tier::kPlain, OpKind::kEmbed, &format);
    for (const OpKind op : {OpKind::kLinear, OpKind::kGatedLinear, OpKind::kExperts}) {
      add(format.is_float() ? Tier::kSubgroup : Tier::kIntegerDot, op, &format, "few");
      if (!format.is_float()) add(Tier::kImage, op, &format, "few");
      add(Tier::kPlain, op, &format, "few");
      // A file keeps in F32 what fp16 would spoil, such as a router.
      if (format.format != WeightFormat::F32) add(Tier::kMatrix, op, &format, "many");
      if (!format.is_float()) add(Tier::kHalf, op, &format, "many");
      if (!format.is_float()) add(Tier::kIntegerDot, op, &format, "many");
      add(Tier::kPlain, op, &format, "many");
    }
  }
  return table;
}

}  // namespace tovrin::gpu
