// Each kernel in turn is made slightly wrong, and the self-check has to notice.
#include "backends/cpu/check/self_check.h"

#include "backends/cpu/backend.h"
#include "backends/cpu/check/comparison.h"
#include "plan/planner.h"
#include "support/support.h"

namespace tovrin::cpu {
namespace {

using testing::ElementsAre;
using testing::Optional;
using testing::StartsWith;

// A graph that is only looked at: it multiplies by `format`, and has every kind of state.
Graph graph_using(WeightFormat format) {
  Graph graph{.values = {{256}, {16}}, .matrices = {{"w", format, 16, 256}}, .windows = {0}, .logits = 1};
  graph.ops.push_back({ops::Linear{.input = {0}, .projections = {{0}}, .outs = {1}}});
  graph.states = {{1, 8}, {1, 8, 0, WeightFormat::Q8_0, WeightFormat::Q8_0}};
  graph.recurrent_states = {{1, 1, 8, 8, 4}};
  return graph;
}

// The portable kernels, with a copy of their formats to spoil.
struct Faulty {
  std::vector<FormatKernels> formats{kPortableKernels.formats,
                                     kPortableKernels.formats + kPortableKernels.format_count};
  Kernels kernels = kPortableKernels;

  Faulty() { kernels.formats = formats.data(); }
  FormatKernels& q4_k() { return *std::ranges::find(formats, WeightFormat::Q4_K, &FormatKernels::format); }
};

// Runs the right kernel, then moves one element of the array that it wrote.
template <auto kKernel, size_t kOut, typename... Arguments>
void nudged(Arguments... arguments) {
  (kPortableKernels.*kKernel)(arguments...);
  std::get<kOut>(std::tie(arguments...))[1] += 1e-3F;
}

void wrong_few(const MatmulTask& task) {
  portable_kernels(WeightFormat::Q4_K).multiply_few(task);
  task.sums[5] = std::nextafter(task.sums[5], 0.0F);
}

// As if one byte of the weights had been misread.
void wrong_many(const MatmulTask& task) {
  std::vector<std::byte> tiles(task.tiles, task.tiles + task.tile_count * task.tile_stride);
  tiles[task.tile_stride / 3] ^= std::byte{0x44};
  MatmulTask changed = task;
  changed.tiles = tiles.data();
  portable_kernels(WeightFormat::Q4_K).multiply_many(changed);
}

TEST(SelfCheck, FindsEachWrongKernel) {
  const Graph graph = graph_using(WeightFormat::Q4_K);
  const auto expect_found = [&](const char* name, const auto& spoil) {
    Faulty faulty;
    spoil(faulty.kernels, faulty.q4_k());
    EXPECT_THAT(find_wrong_kernel(faulty.kernels, graph), Optional(StartsWith(name + std::string(" gave"))));
  };
  using K = Kernels&;
  using F = FormatKernels&;
  expect_found("add", [](K k, F) { k.add = nudged<&Kernels::add, 3>; });
  expect_found("scale", [](K k, F) { k.scale = nudged<&Kernels::scale, 3>; });
  expect_found("add_scaled", [](K k, F) { k.add_scaled = nudged<&Kernels::add_scaled, 3>; });
  expect_found("rms_norm", [](K k, F) { k.rms_norm = nudged<&Kernels::rms_norm, 4>; });
  expect_found("silu_gate", [](K k, F) { k.silu_gate = nudged<&Kernels::silu_gate, 3>; });
  expect_found("gelu_gate", [](K k, F) { k.gelu_gate = nudged<&Kernels::gelu_gate, 3>; });
  expect_found("sigmoid_gate", [](K k, F) { k.sigmoid_gate = nudged<&Kernels::sigmoid_gate, 3>; });
  expect_found("softcap", [](K k, F) { k.softcap = nudged<&Kernels::softcap, 3>; });
  expect_found("turn", [](K k, F) { k.turn = nudged<&Kernels::turn, 0>; });
  expect_found("add", [](K k, F) {
    k.add = [](const float* a, const float* b, size_t count, float* out) {
      kPortableKernels.add(a, b, count + 1, out);
    };
  });

  expect_found("attend", [](K k, F) {
    k.store_half_key = [](const HeadLayout& head, const float* key, size_t slot, std::byte* page) {
      kPortableKernels.store_half_key(head, key + (slot == 17 ? 1 : 0), slot, page);
    };
  });
  expect_found("attend", [](K k, F) {
    k.store_half_value = [](const HeadLayout& head, const float* value, size_t slot, std::byte* page) {
      kPortableKernels.store_half_value(head, value + (slot == 17 ? 1 : 0), slot, page);
    };
  });
  expect_found("attend", [](K k, F) {
    k.prepare_query = [](const HeadLayout& head, const float* query, float scale, float* out) {
      kPortableKernels.prepare_query(head, query, scale * (head.byte_keys ? 1.02F : 1), out);
    };
  });
  expect_found("attend", [](K k, F) {
    k.attend = [](const AttentionTask& task) {
      kPortableKernels.attend(task);
      task.partials[0] += 0.1F;
    };
  });
  expect_found("attend", [](K k, F) { k.merge = [](const HeadLayout&, const float*, float*) {}; });
  expect_found("advance_delta_net", [](K k, F) {
    k.advance_delta_net = [](const DeltaTask& task) {
      kPortableKernels.advance_delta_net(task);
      if (task.from != task.to) task.to[task.head.scale_at] *= 1.5F;
    };
  });

  expect_found("Q4_K multiply_few", [](K, F f) { f.multiply_few = wrong_few; });
  expect_found("Q4_K multiply_many", [](K, F f) { f.multiply_many = wrong_many; });
  expect_found("Q4_K multiply_many", [](K, F f) {
    f.prepare = [](const float* row, size_t token, const MatmulInput& input) {
      std::vector<float> changed(row, row + input.columns);
      changed.back() = 0;
      portable_kernels(WeightFormat::Q4_K).prepare(changed.data(), token, input);
    };
  });
}

TEST(SelfCheck, AWrongSetIsDemotedOnlyForAModelThatUsesTheKernel) {
  Faulty faulty;
  faulty.q4_k().multiply_few = wrong_few;
  const std::vector<InstructionSet> sets{{"faulty", 0, &faulty.kernels}, instruction_sets().back()};
  std::vector<std::string> notes;
  const auto chosen_for = [&](WeightFormat format) {
    const Graph graph = graph_using(format);
    const DeviceRequest request{.graph = &graph, .notify = [&](std::string_view note) { notes.emplace_back(note); }};
    return open_backend(request, sets)->profile().instruction_set;
  };
  EXPECT_EQ(chosen_for(WeightFormat::Q8_0), "faulty");
  EXPECT_EQ(chosen_for(WeightFormat::Q4_K), "portable");
  EXPECT_THAT(notes, ElementsAre(testing::ContainsRegex("^faulty failed .*Q4_K multiply_few .*so portable is used")));
}

TEST(SelfCheck, ThePlanHasNoKernelOfADemotedSet) {
  Faulty faulty;
  faulty.q4_k().multiply_many = wrong_many;
  std::vector<InstructionSet> sets(instruction_sets().begin(), instruction_sets().end());
  for (InstructionSet& set : std::span(sets).first(sets.size() - 1)) set.kernels = &faulty.kernels;
  const Graph graph = graph_using(WeightFormat::Q4_K);
  const Plan plan = make_plan(graph, *open_backend({.graph = &graph}, sets), {.limits = {64, 64, 1, 1}});
  EXPECT_THAT(plan.kernels.names(), testing::AllOf(testing::SizeIs(2), testing::Each(StartsWith("portable"))));
}

TEST(SelfCheck, EverySetOfThisMachinePasses) {
  const Features features = tovrin::open_backend({})->profile().features;
  const PageBuffer memory(KernelComparison::kMemoryBytes);
  for (const InstructionSet& set : instruction_sets()) {
    if ((set.needs & ~features) != 0) continue;
    for (const FormatInfo& format : weight_formats()) {
      SCOPED_TRACE(fmt::format("{} {}", set.name, format.name));
      EXPECT_EQ(find_wrong_kernel(*set.kernels, graph_using(format.format)), std::nullopt);
      EXPECT_FALSE(KernelComparison(*set.kernels, Effort::kThorough, memory.data()).products(format.format));
    }
    KernelComparison thorough(*set.kernels, Effort::kThorough, memory.data());
    EXPECT_FALSE(thorough.rows() || thorough.delta_net()) << set.name;
    for (const WeightFormat cache : {WeightFormat::F16, WeightFormat::Q8_0}) {
      EXPECT_FALSE(thorough.attention(cache, cache)) << set.name;
    }
  }
}

}  // namespace
}  // namespace tovrin::cpu
