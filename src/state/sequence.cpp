#include "state/sequence.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/arithmetic.h"

namespace tovrin {
namespace {

// Kept behind a window, so that going back a few tokens needs no snapshot.
constexpr size_t kSlack = kPageTokens;

// More than a template's own opening, and less than a system message that is worth keeping.
constexpr size_t kLeastPinnedTokens = 64;

// Whether `page` holds any of the `count` positions before `end`.
bool overlaps(size_t page, size_t end, size_t count) {
  return page * kPageTokens < end && (page + 1) * kPageTokens + count > end;
}

}  // namespace

size_t Sequence::most_pages(size_t window, size_t context, size_t batch, size_t snapshots) {
  const size_t whole = ceil_div(context, kPageTokens);
  if (window == 0) return whole;
  const auto straddled = [](size_t positions) { return ceil_div(positions, kPageTokens) + 1; };
  return std::min(whole, straddled(window + kSlack + batch) + snapshots * straddled(window + kSlack));
}

Sequence::Sequence(std::span<PagePool> pools, size_t context, size_t snapshots, PagePool* slots)
    : pools_(pools), slot_pool_(slots), most_snapshots_(snapshots), tables_(pools.size()) {
  TOVRIN_ASSERT(snapshots >= 1);
  for (std::vector<PageId>& table : tables_) table.reserve(ceil_div(context, kPageTokens));
  slots_.reserve(most_slots(snapshots));
  snapshots_.reserve(snapshots + 1);
}

Sequence::~Sequence() { rewind(0); }

void Sequence::reserve(size_t count) {
  reserved_ = 0;
  release_unneeded_slots();
  const size_t end = length_ + count;
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    while (tables_[pool].size() * kPageTokens < end) tables_[pool].push_back(pools_[pool].take());
  }
  if (slot_pool_ != nullptr && count > 0) {
    for (const size_t snapshot : snapshots_) {
      if (snapshot > length_ && snapshot < end) slots_.push_back({snapshot, slot_pool_->take()});
    }
    slots_.push_back({end, slot_pool_->take()});
  }
  reserved_ = count;
}

void Sequence::commit(size_t count) {
  TOVRIN_ASSERT(count <= reserved_);
  length_ = slot_pool_ != nullptr ? last_slot_within(length_ + count) : length_ + count;
  release_unneeded();
}

size_t Sequence::latest_return(size_t position) const {
  for (position = std::min(position, length_);; position = (position - 1) / kPageTokens * kPageTokens) {
    if (slot_pool_ != nullptr) position = last_slot_within(position);
    if (has_window_at(position) && may_write_at(position)) return position;
  }
}

void Sequence::rewind(size_t position) {
  std::erase_if(snapshots_, [&](size_t snapshot) { return snapshot > position; });
  length_ = latest_return(position);
  release_unneeded();
}

size_t Sequence::latest_fork(size_t position) const {
  position = std::min(position, length_) / kPageTokens * kPageTokens;
  while (position > 0 && ((slot_pool_ != nullptr && !slot_at(position)) || !has_window_at(position))) {
    position -= kPageTokens;
  }
  return position;
}

void Sequence::fork_from(const Sequence& source, size_t position) {
  TOVRIN_ASSERT(&source != this && source.pools_.data() == pools_.data() && source.latest_fork(position) == position);
  rewind(0);
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    for (const PageId page : std::span(source.tables_[pool]).first(position / kPageTokens)) {
      if (page != kNoPage) pools_[pool].share(page);
      tables_[pool].push_back(page);
    }
  }
  if (const std::optional<SlotId> slot = source.slot_at(position)) {
    slot_pool_->share(*slot);
    slots_.push_back({position, *slot});
  }
  length_ = position;
  release_unneeded();
}

size_t Sequence::pages_to_reach(size_t pool, size_t length) const {
  return std::max(ceil_div(length, kPageTokens), tables_[pool].size()) - tables_[pool].size();
}

bool Sequence::may_write_at(size_t position) const {
  for (size_t pool = 0; pool < pools_.size() && position % kPageTokens != 0; ++pool) {
    const PageId page = page_at(pool, position);
    if (page != kNoPage && pools_[pool].is_shared(page)) return false;
  }
  return true;
}

void Sequence::snapshot(size_t position) {
  TOVRIN_ASSERT(position >= length_);
  if (position > 0 && !std::ranges::binary_search(snapshots_, position)) {
    snapshots_.insert(std::ranges::upper_bound(snapshots_, position), position);
    if (snapshots_.size() > most_snapshots_) thin_snapshots(position);
  }
  release_unneeded();
}

std::optional<SlotId> Sequence::slot_at(size_t length) const {
  const auto slot = std::ranges::find(slots_, length, &Slot::length);
  return slot == slots_.end() ? std::nullopt : std::optional(slot->id);
}

size_t Sequence::last_slot_within(size_t length) const {
  const auto after = std::ranges::upper_bound(slots_, length, {}, &Slot::length);
  return after == slots_.begin() ? 0 : std::prev(after)->length;
}

// Drops the snapshot that is expected to save the fewest tokens: its gap from the one before, times the chance that a
// rewind ends between it and the next. Going back twice as far is taken to be half as likely. The first is where new
// chats and other prompts start, so it stays if it saves enough to matter. So does the last question's, given room.
void Sequence::thin_snapshots(size_t newest) {
  constexpr double kAlways = std::numeric_limits<double>::infinity();
  const auto distance = [&](size_t i) { return static_cast<double>(snapshots_.back() - snapshots_[i] + 1); };
  const auto worth = [&](size_t i) {
    if (snapshots_[i] == newest) return kAlways;
    const bool is_pinned = i == 0 ? snapshots_[0] >= kLeastPinnedTokens
                                  : i + 2 == snapshots_.size() && most_snapshots_ > kDefaultSnapshots;
    if (is_pinned) return std::numeric_limits<double>::max();
    const size_t gap = snapshots_[i] - (i == 0 ? 0 : snapshots_[i - 1]);
    return static_cast<double>(gap) * std::log(distance(i) / distance(std::min(i + 1, snapshots_.size() - 1)));
  };
  size_t least = 0;
  for (size_t i = 1; i < snapshots_.size(); ++i) {
    if (worth(i) < worth(least)) least = i;
  }
  snapshots_.erase(snapshots_.begin() + static_cast<ptrdiff_t>(least));
}

bool Sequence::has_window_at(size_t position) const {
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    const size_t window = pools_[pool].shape().window;
    if (window == 0) continue;
    for (size_t page = 0; page < tables_[pool].size(); ++page) {
      if (tables_[pool][page] == kNoPage && overlaps(page, position, window - 1)) return false;
    }
  }
  return true;
}

void Sequence::release_unneeded() {
  reserved_ = 0;
  release_unneeded_pages();
  release_unneeded_slots();
}

void Sequence::release_unneeded_slots() {
  std::erase_if(slots_, [&](const Slot& slot) {
    if (slot.length == length_ || (slot.length < length_ && std::ranges::binary_search(snapshots_, slot.length))) {
      return false;
    }
    slot_pool_->release(slot.id);
    return true;
  });
}

void Sequence::release_unneeded_pages() {
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    std::vector<PageId>& table = tables_[pool];
    for (; table.size() > ceil_div(length_, kPageTokens); table.pop_back()) {
      if (table.back() != kNoPage) pools_[pool].release(table.back());
    }
    const size_t window = pools_[pool].shape().window;
    if (window == 0) continue;
    for (size_t page = 0; page < table.size(); ++page) {
      const auto needed_at = [&](size_t position) { return overlaps(page, position, window + kSlack); };
      if (table[page] == kNoPage || needed_at(length_) || std::ranges::any_of(snapshots_, needed_at)) continue;
      pools_[pool].release(table[page]);
      table[page] = kNoPage;
    }
  }
}

}  // namespace tovrin
