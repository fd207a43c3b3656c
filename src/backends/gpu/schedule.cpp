#include "backends/gpu/schedule.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"

namespace tovrin::gpu {
namespace {

constexpr size_t kLookBack = 12;  // dispatches that one may overtake

bool meet(std::span<const Region> some, std::span<const Region> others) {
  return std::ranges::any_of(some, [&](const Region& a) {
    return std::ranges::any_of(
        others, [&](const Region& b) { return std::max(a.at, b.at) < std::min(a.at + a.words, b.at + b.words); });
  });
}

// The dispatches of a wave run side by side, and a barrier lies between waves. Each joins the earliest that it can.
std::vector<size_t> find_waves(std::span<const Dispatch> dispatches, bool keeps_order) {
  std::vector<size_t> waves(dispatches.size());
  size_t floor = 0;
  for (size_t i = 0; i < dispatches.size(); ++i) {
    if (i > kLookBack) floor = std::max(floor, waves[i - kLookBack - 1] + 1);
    waves[i] = floor;
    const Dispatch& own = dispatches[i];
    for (size_t j = i - std::min(i, kLookBack); j < i; ++j) {
      const Dispatch& earlier = dispatches[j];
      const bool follows =
          meet(own.reads, earlier.writes) || meet(own.writes, earlier.writes) || meet(own.writes, earlier.reads);
      if (follows || (keeps_order && own.choice != earlier.choice)) waves[i] = std::max(waves[i], waves[j] + 1);
    }
  }
  return waves;
}

// The largest box within the device's grid, halved along its longest side until it is quick enough.
Grid box_for(const Dispatch& dispatch, const GpuProfile& gpu, uint64_t group_cost) {
  Grid box = dispatch.groups;
  for (uint32_t& side : box) side = std::min(side, gpu.groups);
  while (group_cost * box[0] * box[1] * box[2] > most_cost_a_submission(gpu) && std::ranges::max(box) > 1) {
    uint32_t& longest = *std::ranges::max_element(box);
    longest -= longest / 2;
  }
  return box;
}

}  // namespace

uint64_t most_cost_a_submission(const GpuProfile& gpu) {
  return gpu.kind == GpuKind::kDiscrete ? 200'000'000'000 : 10'000'000'000;
}

std::vector<Submission> schedule(std::span<const Dispatch> dispatches, const GpuProfile& gpu, bool keeps_order) {
  const std::vector<size_t> waves = find_waves(dispatches, keeps_order);
  std::vector<size_t> order(dispatches.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return waves[i]; });

  std::vector<Submission> submissions;
  uint64_t cost = 0;
  size_t wave = 0;
  for (const size_t i : order) {
    const Grid& all = dispatches[i].groups;
    const uint64_t group_cost = dispatches[i].cost / all[0] / all[1] / all[2];
    const Grid box = box_for(dispatches[i], gpu, group_cost);
    for (uint32_t z = 0; z < all[2]; z += box[2]) {
      for (uint32_t y = 0; y < all[1]; y += box[1]) {
        for (uint32_t x = 0; x < all[0]; x += box[0]) {
          const Grid groups{std::min(box[0], all[0] - x), std::min(box[1], all[1] - y), std::min(box[2], all[2] - z)};
          const uint64_t own_cost = group_cost * groups[0] * groups[1] * groups[2];
          cost += own_cost;
          if (submissions.empty() || cost > most_cost_a_submission(gpu)) {
            submissions.emplace_back();
            cost = own_cost;
          }
          submissions.back().push_back({&dispatches[i], {x, y, z}, groups, std::exchange(wave, waves[i]) != waves[i]});
        }
      }
    }
  }
  return submissions;
}

}  // namespace tovrin::gpu
