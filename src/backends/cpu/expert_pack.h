#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backends/cpu/packed_matrix.h"
#include "backends/plan.h"
#include "base/mapped_file.h"
#include "graph/graph.h"

namespace tovrin::cpu {

// A graph's stacks of experts, in a mapped file:
//   PackHeader
//   each stack's experts, laid out as in memory
//   a hash of each expert, and a hash of those hashes
// Opening checks all but the experts, which would mean reading the whole file. Each is checked when it is first chosen.
class ExpertPack {
 public:
  // Writes the file, unless a sound one is there. The matrices, the plan and the threads must outlive the pack.
  ExpertPack(std::span<const Tensor> matrices, const Plan& plan, ThreadPool& threads, const Progress& progress,
             Notify notify);

  // Brings the experts in `choices` (see ops::Route) into memory, and calls `use`. If the file turns out damaged, even
  // meanwhile, it is repaired and `use` is called again. Otherwise, allocates nothing.
  template <typename Use>
  void with_chosen(const ops::Experts& op, std::span<const float> choices, const Use& use) {
    list_chosen(op, choices);
    for (size_t repairs = 0;; ++repairs) {
      if (file_ && fetch_chosen()) {
        use();
        if (file_->is_intact()) return;
      }
      repair(repairs);
    }
  }

  // Holds within `with_chosen`.
  std::byte* address(MatrixId stack, size_t index) const {
    return file_->data() + experts_[first_experts_[stack] + index].offset;
  }

 private:
  struct Expert {
    size_t offset;
    size_t bytes;
    bool is_checked = false;
    bool is_chosen = false;
    bool is_resident = false;
  };

  enum class Found { kNothing, kStale, kDamaged, kSound };

  std::span<const std::byte> bytes_of(const Expert& expert) const {
    return {file_->data() + expert.offset, expert.bytes};
  }

  size_t file_bytes() const { return hashes_at_ + (experts_.size() + 1) * sizeof(uint64_t); }

  Found open();
  void open_or_write(const Progress& progress);
  void write(const Progress& progress) const;
  void list_chosen(const ops::Experts& op, std::span<const float> choices);
  bool fetch_chosen();
  void repair(size_t repairs_so_far);

  std::span<const Tensor> matrices_;
  const Plan& plan_;
  ThreadPool& threads_;
  Notify notify_;
  PackHeader header_;
  std::vector<size_t> first_experts_;  // of each matrix, in `experts_`
  std::vector<Expert> experts_;
  size_t hashes_at_ = sizeof(PackHeader);
  std::vector<uint64_t> hashes_;
  std::vector<size_t> chosen_;
  std::unique_ptr<MappedFile> file_;  // null after a repair that failed
};

}  // namespace tovrin::cpu
