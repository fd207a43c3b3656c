#include "backends/cpu/weights.h"

#include "backends/cpu/instruction_sets.h"

namespace tovrin::cpu {

PackedWeights::PackedWeights(std::span<const Tensor> matrices, ThreadPool& threads, const Progress& progress,
                             const ExpertPack* pack, bool one_stream)
    : pack_(pack) {
  const auto is_resident = [&](const Tensor& matrix) { return pack == nullptr || matrix.experts == 1; };
  size_t total_bytes = 0;
  for (const Tensor& matrix : matrices) total_bytes += is_resident(matrix) ? bytes(matrix) : 0;
  memory_ = PageBuffer(total_bytes);

  Packer packer(matrices, threads);
  size_t done_bytes = 0;
  const std::function<void()> finish_run = [&] {
    done_bytes += packer.finish_run();
    if (progress) progress("loading", done_bytes, total_bytes);
  };
  std::byte* next = memory_.data();
  for (const Tensor& matrix : matrices) {
    PackedMatrix& packed = matrices_.emplace_back(PackedMatrix::of(matrix, is_resident(matrix) ? next : nullptr));
    if (!is_resident(matrix)) continue;
    packed.one_stream = one_stream && portable_kernels(matrix.format).gains_from_one_stream;
    for (size_t index = 0; index < matrix.experts; ++index) packer.add(matrix, index, packed.expert(index), finish_run);
    next += bytes(matrix);
  }
  packer.finish_run();
  if (progress) progress("loading", total_bytes, total_bytes);
}

}  // namespace tovrin::cpu
