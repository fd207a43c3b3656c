#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "state/page_pool.h"

namespace tovrin {

// The page tables of one sequence, one for each kind of state. A kind with a window gives up the pages that fall behind
// it, unless a snapshot holds them. Pages are only ever appended to, so a snapshot copies nothing.
class Sequence {
 public:
  static constexpr size_t kMaxSnapshots = 2;

  // The most pages that a sequence can hold at once.
  static size_t most_pages(size_t window, size_t context, size_t batch);

  Sequence(std::span<PagePool> pools, size_t context);
  Sequence(const Sequence&) = delete;
  Sequence& operator=(const Sequence&) = delete;
  ~Sequence();

  size_t length() const { return length_; }
  PageId page_at(size_t pool, size_t position) const { return tables_[pool][position / kPageTokens]; }

  // Finds pages for `count` tentative positions after the end, in place of any earlier tentative ones.
  void reserve(size_t count);

  // Keeps the first `count` tentative positions.
  void commit(size_t count);

  // Goes back to the latest position, at most `position`, whose state is still there.
  void rewind(size_t position);

  // Keeps what a rewind to `position` will need. It may lie ahead, so that a step need not end there.
  void snapshot(size_t position);

 private:
  bool can_return_to(size_t position) const;
  void release_unneeded_pages();

  std::span<PagePool> pools_;
  std::vector<std::vector<PageId>> tables_;
  std::vector<size_t> snapshots_;  // positions, oldest first
  size_t length_ = 0;
  size_t reserved_ = 0;
};

}  // namespace tovrin
