#include "state/sequence.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace tovrin {
namespace {

// Kept behind a window, so that going back a few tokens needs no snapshot.
constexpr size_t kSlack = kPageTokens;

// Whether `page` holds any of the `count` positions before `end`.
bool overlaps(size_t page, size_t end, size_t count) {
  return page * kPageTokens < end && (page + 1) * kPageTokens + count > end;
}

}  // namespace

size_t Sequence::most_pages(size_t window, size_t context, size_t batch) {
  const size_t whole = ceil_div(context, kPageTokens);
  if (window == 0) return whole;
  const auto straddled = [](size_t positions) { return ceil_div(positions, kPageTokens) + 1; };
  return std::min(whole, straddled(window + kSlack + batch) + kMaxSnapshots * straddled(window + kSlack));
}

Sequence::Sequence(std::span<PagePool> pools, size_t context) : pools_(pools), tables_(pools.size()) {
  for (std::vector<PageId>& table : tables_) table.reserve(ceil_div(context, kPageTokens));
  snapshots_.reserve(kMaxSnapshots);
}

Sequence::~Sequence() { rewind(0); }

void Sequence::reserve(size_t count) {
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    while (tables_[pool].size() * kPageTokens < length_ + count) tables_[pool].push_back(pools_[pool].take());
  }
  reserved_ = count;
}

void Sequence::commit(size_t count) {
  TOVRIN_ASSERT(count <= reserved_);
  length_ += count;
  release_unneeded_pages();
}

void Sequence::rewind(size_t position) {
  position = std::min(position, length_);
  while (!can_return_to(position)) position = (position - 1) / kPageTokens * kPageTokens;
  length_ = position;
  std::erase_if(snapshots_, [&](size_t snapshot) { return snapshot > length_; });
  release_unneeded_pages();
}

void Sequence::snapshot(size_t position) {
  TOVRIN_ASSERT(position >= length_);
  std::erase(snapshots_, position);
  if (snapshots_.size() == kMaxSnapshots) snapshots_.erase(snapshots_.begin());
  snapshots_.push_back(position);
  release_unneeded_pages();
}

bool Sequence::can_return_to(size_t position) const {
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    const size_t window = pools_[pool].shape().window;
    if (window == 0) continue;
    for (size_t page = 0; page < tables_[pool].size(); ++page) {
      if (tables_[pool][page] == kNoPage && overlaps(page, position, window - 1)) return false;
    }
  }
  return true;
}

void Sequence::release_unneeded_pages() {
  reserved_ = 0;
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
