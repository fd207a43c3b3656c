#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace tovrin {

// Page n of a sequence holds positions [n * kPageTokens, (n + 1) * kPageTokens), for every layer of one kind of state.
inline constexpr size_t kPageTokens = 64;

using PageId = uint32_t;
inline constexpr PageId kNoPage = UINT32_MAX;

// A slot holds the recurrent state of every layer, for one sequence at one position. Slots come from a pool too.
using SlotId = PageId;

struct PoolShape {
  size_t window = 0;  // the keys that a query sees, itself included; 0 is all of them
  size_t pages = 0;
};

// Hands out page numbers; the back end owns the memory behind them. Freed pages go out again before fresh ones, so
// that memory is committed only as it is needed. A page that has several holders is never written to.
class PagePool {
 public:
  explicit PagePool(PoolShape shape);

  const PoolShape& shape() const { return shape_; }
  size_t pages_in_use() const { return shape_.pages - free_.size(); }

  PageId take();
  void share(PageId page) { ++holders_[page]; }
  bool is_shared(PageId page) const { return holders_[page] > 1; }
  void release(PageId page) noexcept {
    if (--holders_[page] == 0) free_.push_back(page);
  }

 private:
  PoolShape shape_;
  std::vector<PageId> free_;
  std::vector<uint32_t> holders_;  // of each page
};

}  // namespace tovrin
