#include "state/sequence.h"

#include <rapidcheck.h>

#include <array>

#include "support/support.h"

namespace tovrin::test {
namespace {

size_t pick(size_t low, size_t high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); }

void append(Sequence& sequence, size_t count) {
  sequence.reserve(count);
  sequence.commit(count);
}

TEST(Sequence, AWindowHoldsFewPagesHoweverLongTheSequence) {
  std::vector pools{PagePool({0, 1000}), PagePool({128, 1000})};
  {
    Sequence sequence(pools, 64000);
    for (int step = 0; step < 100; ++step) append(sequence, 64);
    EXPECT_EQ(pools[0].pages_in_use(), 100U);
    EXPECT_EQ(pools[1].pages_in_use(), 3U);
  }
  EXPECT_EQ(pools[0].pages_in_use() + pools[1].pages_in_use(), 0U);
}

TEST(Sequence, GoesBackOnlyAsFarAsItMust) {
  std::vector pools{PagePool({100, 1000})};
  Sequence sequence(pools, 64000);
  sequence.snapshot(500);
  append(sequence, 1500);
  sequence.rewind(1490);
  EXPECT_EQ(sequence.length(), 1490U);
  sequence.rewind(900);
  EXPECT_EQ(sequence.length(), 512U);  // the end of the snapshot's last page
  sequence.rewind(500);
  EXPECT_EQ(sequence.length(), 500U);
  sequence.rewind(200);
  EXPECT_EQ(sequence.length(), 0U);
}

// Two sequences share a pool of exactly the planned size. Each cell records who wrote it, as a key would.
TEST(Sequence, EveryVisibleCellHoldsWhatItsSequenceWrote) {
  EXPECT_TRUE(rc::check([] {
    const size_t window = pick(0, 1) * pick(1, 200);
    const size_t batch = pick(1, 300);
    const size_t context = pick(batch, 3000);
    std::vector pools{PagePool({window, 2 * Sequence::most_pages(window, context, batch)})};
    std::array<Sequence, 2> sequences{Sequence(pools, context), Sequence(pools, context)};
    std::array<std::vector<int>, 2> written;
    std::array<size_t, 2> last_snapshot{};
    std::vector<int> cells(pools[0].shape().pages * kPageTokens);

    for (int action = 1; action <= 80; ++action) {
      const size_t who = pick(0, 1);
      Sequence& sequence = sequences[who];
      const auto cell = [&](size_t position) -> int& {
        return cells.at(sequence.page_at(0, position) * kPageTokens + position % kPageTokens);
      };
      const size_t kind = pick(0, 9);
      if (kind == 0) {
        last_snapshot[who] = sequence.length() + pick(0, 1) * pick(0, 400);
        sequence.snapshot(last_snapshot[who]);
      } else if (kind == 1) {
        const size_t target = pick(0, sequence.length());
        sequence.rewind(target);
        RC_ASSERT(sequence.length() <= target);
        if (window == 0) RC_ASSERT(sequence.length() == target);
        if (last_snapshot[who] > target) last_snapshot[who] = 0;
        RC_ASSERT(sequence.length() >= last_snapshot[who]);
      } else {
        const size_t start = sequence.length();
        const size_t count = std::min(pick(1, batch), context - start);
        sequence.reserve(count);
        for (size_t position = start; position < start + count; ++position) cell(position) = action;
        for (size_t position = window > 0 && start >= window ? start + 1 - window : 0; position < start; ++position) {
          if (cell(position) != written[who][position]) RC_FAIL("a visible cell was lost");
        }
        sequence.commit(kind == 2 ? pick(0, count) : count);
      }
      written[who].resize(sequence.length(), action);
    }
  }));
}

TEST(Sequence, AStepFillsASlotAtEachSnapshotAndAtItsEnd) {
  PagePool slots({.pages = Sequence::most_slots(3)});
  Sequence sequence({}, 1000, 3, &slots);
  sequence.snapshot(4);
  sequence.snapshot(50);
  sequence.reserve(10);
  EXPECT_FALSE(sequence.start_slot());
  for (size_t position = 0; position < 10; ++position) {
    EXPECT_EQ(sequence.slot_after(position).has_value(), position == 3 || position == 9);
  }
  const std::optional<SlotId> last = sequence.slot_after(9);
  sequence.commit(10);
  sequence.snapshot(10);
  EXPECT_EQ(sequence.start_slot(), last);
  EXPECT_EQ(slots.pages_in_use(), 2U);

  sequence.rewind(9);
  EXPECT_EQ(sequence.length(), 4U);
  sequence.rewind(3);
  EXPECT_EQ(sequence.length(), 0U);
  EXPECT_EQ(slots.pages_in_use(), 0U);
}

// Going back n turns throws n turns away. With eight snapshots, it costs at most twice as many more.
TEST(Sequence, ThinnedSnapshotsReachBackThroughALongChat) {
  constexpr size_t kTurns = 100;
  for (size_t back = 1; back <= kTurns; ++back) {
    PagePool slots({.pages = Sequence::most_slots(8)});
    Sequence sequence({}, 1000, 8, &slots);
    append(sequence, 500);
    for (size_t turn = 0; turn < kTurns; ++turn) {
      sequence.snapshot(sequence.length());
      append(sequence, 1);
    }
    const size_t target = sequence.length() - back;
    sequence.rewind(target);
    EXPECT_GE(sequence.length(), 500U);
    EXPECT_LE(target - sequence.length(), back <= 2 ? 0 : 2 * back) << back;
  }
}

TEST(Sequence, FewSnapshotsKeepALongDocumentRatherThanTheTemplatesOpening) {
  PagePool slots({.pages = Sequence::most_slots(3)});
  Sequence sequence({}, 4000, 3, &slots);
  for (const size_t tokens : {18, 2000, 40, 20, 40, 20, 40, 20}) {
    append(sequence, tokens);
    sequence.snapshot(sequence.length());
  }
  sequence.rewind(2058);
  EXPECT_GE(sequence.length(), 2018U);
}

// Two sequences share exactly the planned slots, beside a window. A slot records the writers of all its positions.
TEST(Sequence, EveryStepStartsFromWhatItsSequenceCommitted) {
  EXPECT_TRUE(rc::check([] {
    const size_t snapshots = pick(1, 6);
    const size_t batch = pick(1, 100);
    const size_t context = 80 * batch;
    std::vector pools{PagePool({30, 2 * Sequence::most_pages(30, context, batch, snapshots)})};
    PagePool slots({.pages = 2 * Sequence::most_slots(snapshots)});
    std::array<Sequence, 2> sequences{Sequence(pools, context, snapshots, &slots),
                                      Sequence(pools, context, snapshots, &slots)};
    std::array<std::vector<int>, 2> written;
    std::array<size_t, 2> last_snapshot{};
    std::vector<std::vector<int>> contents(slots.shape().pages);

    for (int action = 1; action <= 80; ++action) {
      const size_t who = pick(0, 1);
      Sequence& sequence = sequences[who];
      const size_t start = sequence.length();
      const size_t kind = pick(0, 9);
      if (kind <= 2) {
        last_snapshot[who] = start + pick(0, 1) * pick(0, 2 * batch);
        sequence.snapshot(last_snapshot[who]);
      } else if (kind == 3) {
        const size_t target = pick(0, start);
        sequence.rewind(target);
        if (last_snapshot[who] > target) last_snapshot[who] = 0;
        RC_ASSERT(sequence.length() <= target && sequence.length() >= last_snapshot[who]);
      } else {
        const size_t count = pick(1, batch);
        sequence.reserve(count);
        std::vector<int> state = sequence.start_slot() ? contents[*sequence.start_slot()] : std::vector<int>();
        if (state != written[who]) RC_FAIL("the step started from another state");
        for (size_t position = start; position < start + count; ++position) {
          state.push_back(action);
          if (const std::optional<SlotId> slot = sequence.slot_after(position)) contents[*slot] = state;
        }
        if (kind == 4) continue;  // cancelled
        const size_t kept = kind == 5 ? pick(0, count) : count;
        sequence.commit(kept);
        RC_ASSERT(sequence.length() >= (kept == count ? start + count : start) && sequence.length() <= start + kept);
      }
      written[who].resize(sequence.length(), action);
    }
  }));
}

}  // namespace
}  // namespace tovrin::test
