#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "state/page_pool.h"

namespace tovrin {

// The state of one sequence: a page table for each kind of attention state, and its slots of recurrent state. A kind
// with a window gives up the pages that fall behind it, and a slot is given up once the sequence has passed it, unless
// a snapshot holds them. Pages are only appended to and slots are written once, so a snapshot copies nothing, and
// nor does a sequence that starts from another's whole pages.
class Sequence {
 public:
  // Enough for a chat: after the system message, before the last question, and before its answer.
  static constexpr size_t kDefaultSnapshots = 3;

  // The most that a sequence can hold at once.
  static size_t most_pages(size_t window, size_t context, size_t batch, size_t snapshots = kDefaultSnapshots);
  static size_t most_slots(size_t snapshots) { return snapshots + 2; }

  // `slots` is null for a model without recurrent state.
  Sequence(std::span<PagePool> pools, size_t context, size_t snapshots = kDefaultSnapshots, PagePool* slots = nullptr);
  Sequence(const Sequence&) = delete;
  Sequence& operator=(const Sequence&) = delete;
  ~Sequence();

  size_t length() const { return length_; }
  PageId page_at(size_t pool, size_t position) const { return tables_[pool][position / kPageTokens]; }

  // The slot that a step starts from. None stands for zeros.
  std::optional<SlotId> start_slot() const { return slot_at(length_); }

  // The slot that a step must fill after its row at `position`: the last row has one, and so has each snapshot.
  std::optional<SlotId> slot_after(size_t position) const { return slot_at(position + 1); }

  // Finds pages and slots for `count` tentative positions after the end, in place of any earlier tentative ones.
  void reserve(size_t count);

  // Keeps the first `count` tentative positions. With recurrent state, keeps them only as far as the last with a slot.
  void commit(size_t count);

  // The latest position, at most `position`, whose state is still there, and not in a page that others hold too.
  size_t latest_return(size_t position) const;

  // Goes back to that. Snapshots past `position` are dropped.
  void rewind(size_t position);

  // The latest start of a page, at most `position`, whose state is still there.
  size_t latest_fork(size_t position) const;

  // Gives up its own state for `source`'s at `position`, which latest_fork() gave.
  void fork_from(const Sequence& source, size_t position);

  // How many more pages `pool` must give for the sequence to reach `length`.
  size_t pages_to_reach(size_t pool, size_t length) const;

  // Keeps what a rewind to `position` will need. It may lie ahead, so that a step need not end there. Past the limit,
  // the one that is expected to save the least work goes.
  void snapshot(size_t position);

 private:
  struct Slot {
    size_t length = 0;  // of the sequence that it sums up
    SlotId id = 0;
  };

  std::optional<SlotId> slot_at(size_t length) const;
  size_t last_slot_within(size_t length) const;
  bool has_window_at(size_t position) const;
  bool may_write_at(size_t position) const;
  void thin_snapshots(size_t newest);
  void release_unneeded_pages();
  void release_unneeded_slots();
  void release_unneeded();

  std::span<PagePool> pools_;
  PagePool* slot_pool_;
  size_t most_snapshots_;
  std::vector<std::vector<PageId>> tables_;
  std::vector<Slot> slots_;        // ascending; those past `length_` are tentative
  std::vector<size_t> snapshots_;  // positions, ascending
  size_t length_ = 0;
  size_t reserved_ = 0;
};

}  // namespace tovrin
