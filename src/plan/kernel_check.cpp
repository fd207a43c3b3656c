#include "plan/kernel_check.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <set>

#include "backends/device_records.h"
#include "backends/reference/backend.h"
#include "plan/planner.h"

namespace tovrin {
namespace {

using ProbeResults = std::vector<std::vector<float>>;  // each output of the last op, in each step

// One stray element among thousands hardly moves a mean.
constexpr double kWorstElementInTolerances = 10;

void write_inputs(const Probe& probe, Executor& executor, const Batch& batch) {
  std::set<ValueId> made;
  for (const Op& op : probe.graph.ops) {
    for (const ValueId input : op.inputs()) {
      if (made.contains(input)) continue;
      const size_t seed = 100 * batch.rows[0].position + input + 50;
      std::vector<float> values = probe_floats(batch.rows.size() * probe.graph.values[input].width, seed, -2, 2);
      for (size_t i = 0; input == probe.choices && i < values.size(); i += 4) {
        values[i] = static_cast<float>(i / 4 % (kProbeExperts - 1));
        values[i + 2] = i / 4 % 2 == 0 ? values[i] + 1 : kProbeExperts - 1;
      }
      executor.write(input, values);
    }
    std::ranges::copy(op.outputs(), std::inserter(made, made.end()));
  }
}

// A pass holds only for the sizes that were tried, since they are compiled in. A fault bars the kernel at every size.
std::string pass_subject(const Kernel& kernel, const ProbeShape& shape) {
  const DeltaNetSettings& net = shape.delta_net;
  const std::array sizes{shape.matrix.columns,
                         shape.state.head_dim,
                         static_cast<size_t>(shape.state.key_format),
                         static_cast<size_t>(shape.state.value_format),
                         shape.heads,
                         shape.rope_pairs,
                         size_t{shape.norms_values},
                         shape.norm_width,
                         shape.experts,
                         shape.experts_used,
                         net.key_dim,
                         net.value_dim,
                         net.taps};
  return fmt::format("{} at {}", kernel.name, fmt::join(sizes, " "));
}

// The kernel's partners are the plainest sound rows, so that a fault is likely to be its own.
ProbeResults run_probe(const Probe& probe, const Backend& backend, const Kernel* kernel) {
  const size_t tokens = std::reduce(probe.steps.begin(), probe.steps.end());
  const size_t longest = std::ranges::max(probe.steps);
  std::vector<Kernel> kernels;
  if (kernel != nullptr) kernels.push_back(*kernel);
  std::ranges::copy(std::views::reverse(backend.kernels()), std::back_inserter(kernels));
  std::ranges::stable_partition(kernels, [&](const Kernel& row) {
    return backend.records() == nullptr || !backend.records()->has_failed(row.name);
  });
  const Plan plan = plan_probe(probe.graph, backend, {tokens, longest, longest, 1, 1}, kernels);
  const std::unique_ptr<Executor> executor = backend.load(probe.graph, plan, {});

  std::vector<PagePool> pools(plan.pools.begin(), plan.pools.end());
  PagePool slots({.pages = plan.slots});
  Sequence sequence(pools, tokens, 1, plan.slots > 0 ? &slots : nullptr);
  ProbeResults results;
  for (const size_t rows : probe.steps) {
    sequence.reserve(rows);
    Batch batch;
    for (size_t row = 0; row < rows; ++row) {
      batch.rows.push_back(
          {static_cast<Token>((37 * row + 74) % probe.graph.vocabulary_size), sequence.length() + row, &sequence});
      if (row >= rows / 2) batch.rows.back().sees_ahead = rows - 1 - row;  // as in an image
      if (row % 3 == 0) batch.outputs.push_back(row);
    }
    write_inputs(probe, *executor, batch);
    executor->run(batch, probe.graph.ops);
    for (const ValueId output : probe.graph.ops.back().outputs()) {
      const std::span<const float> values = executor->read(batch, output);
      results.emplace_back(values.begin(), values.end());
    }
    sequence.commit(rows);
  }
  return results;
}

bool are_finite(const ProbeResults& results) {
  return std::ranges::all_of(std::views::join(results), [](float x) { return std::isfinite(x); });
}

std::string compare(const ProbeResults& found, const ProbeResults& expected, double tolerance) {
  if (!are_finite(found)) return "its results are not finite";
  for (size_t i = 0; i < expected.size(); ++i) {
    double error = 0;
    double size = 0;
    double worst = 0;
    double greatest = 0;
    for (size_t j = 0; j < expected[i].size(); ++j) {
      const double want = expected[i][j];
      const double difference = std::abs(found[i][j] - want);
      error += difference * difference;
      size += want * want;
      worst = std::max(worst, difference);
      greatest = std::max(greatest, std::abs(want));
    }
    if (std::sqrt(error) > tolerance * std::sqrt(size))
      return fmt::format("its results are off by {:.2g}%", 100 * std::sqrt(error / size));
    if (worst > kWorstElementInTolerances * tolerance * greatest)
      return fmt::format("a result is off by {:.2g}%", 100 * worst / greatest);
  }
  return "";
}

}  // namespace

std::optional<std::string> find_fault(const Backend& backend, const Kernel& kernel, const ProbeShape& shape) {
  const Probe probe = make_probe(kernel, shape);
  const ProbeResults expected = run_probe(probe, *reference::open_backend(), nullptr);
  if (!are_finite(expected)) return std::nullopt;
  try {
    return compare(run_probe(probe, backend, &kernel), expected, probe.tolerance);
  } catch (const KernelError& error) {
    return error.what();
  }
}

void record_verdict(const Backend& backend, const Kernel& kernel, const ProbeShape& shape) {
  const auto marker = backend.records()->mark({&kernel.name, 1});
  try {
    const std::optional<std::string> fault = find_fault(backend, kernel, shape);
    if (fault) backend.records()->set_verdict(fault->empty() ? pass_subject(kernel, shape) : kernel.name, *fault);
  } catch (const DeviceLost& error) {
    backend.records()->set_verdict(kernel.name, error.what());
    throw;
  }
}

bool check_kernels(const Graph& graph, const Backend& backend, const Plan& plan, const Progress& progress,
                   const Notify& notify) {
  const DeviceRecords* const records = backend.records();
  const std::vector<Kernel>& kernels = plan.kernels.chosen;
  bool any_failed = false;
  for (size_t i = 0; records != nullptr && i < kernels.size(); ++i) {
    const std::string& name = kernels[i].name;
    if (records->has_verdict(name)) continue;
    for (const ProbeShape& shape : probe_shapes(graph, kernels[i])) {
      if (records->has_failed(name) || records->has_verdict(pass_subject(kernels[i], shape))) continue;
      if (progress) progress("checking kernels, once for this GPU", i, kernels.size());
      record_verdict(backend, kernels[i], shape);
    }
    if (!records->has_failed(name)) continue;
    any_failed = true;
    if (notify)
      notify(fmt::format("the GPU kernel \"{}\" failed its check and is left out: {}", name,
                         records->verdicts().at(name)));
  }
  return any_failed;
}

}  // namespace tovrin
