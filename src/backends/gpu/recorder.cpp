#include "backends/gpu/recorder.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"

namespace tovrin::gpu {

const Kernel& Recorder::use_kernel(OpKind op, std::optional<WeightFormat> format, size_t rows) {
  const auto kernel =
      std::ranges::find_if(plan.kernels.chosen, [&](const Kernel& row) { return row.handles(op, format, rows); });
  TOVRIN_ASSERT(kernel != plan.kernels.chosen.end());
  choice_.reset();
  return *(kernel_ = &*kernel);
}

Shape Recorder::choose(std::string_view key, const std::function<std::vector<Shape>()>& list_shapes) {
  const std::string choice_key = fmt::format("{}, {}", kernel_->name, key);
  choice_ = static_cast<size_t>(std::ranges::find(choices, choice_key, &Choice::key) - choices.begin());
  if (*choice_ == choices.size()) choices.push_back(&chooser.look_up(choice_key, list_shapes));
  if (choices[*choice_]->shapes.empty()) {
    throw KernelError(kernel_->id, fmt::format("the GPU has too little shared memory for {}", choice_key));
  }
  return chooser.choose(*choices[*choice_]);
}

Region Recorder::scratch(size_t words) {
  const size_t at = std::exchange(scratch_used_, scratch_used_ + round_up(words, 64));
  TOVRIN_ASSERT(4 * scratch_used_ <= plan.memory.scratch_bytes);
  return {plan.memory.arena_bytes / 4 + at, words};
}

void Recorder::finish_dispatch(Program program, std::array<size_t, 3> groups, const Buffer* data, uint64_t cost) {
  program.constants.subgroup = program.tier == Tier::kPlain ? 1 : gpu().subgroup;
  if (program.tier == Tier::kMatrix) {
    std::tie(program.constants.matrix_m, program.constants.matrix_n, program.constants.matrix_k) =
        std::tuple_cat(gpu().matrix_shape);
  }
  next_.program = program;
  next_.data = data != nullptr ? data : memory.step.get();
  next_.groups = {u32(groups[0]), u32(groups[1]), u32(groups[2])};
  next_.cost = cost;
  next_.kernel = kernel_;
  next_.choice = choice_;
  dispatches.push_back(std::exchange(next_, {}));
}

}  // namespace tovrin::gpu
