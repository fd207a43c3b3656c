#include "state/sequence.h"

#include <rapidcheck.h>

#include <array>

#include "support/support.h"

namespace tovrin::test {
namespace {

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
    const auto pick = [](size_t low, size_t high) { return *rc::gen::resize(100, rc::gen::inRange(low, high + 1)); };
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

}  // namespace
}  // namespace tovrin::test
