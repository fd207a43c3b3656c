#include "state/page_pool.h"

#include <numeric>

#include "base/error.h"

namespace tovrin {

PagePool::PagePool(PoolShape shape) : shape_(shape) {
  TOVRIN_ASSERT(shape.pages < kNoPage);
  free_.resize(shape.pages);
  holders_.resize(shape.pages);
  std::iota(free_.rbegin(), free_.rend(), PageId{0});
}

PageId PagePool::take() {
  if (free_.empty()) fail("the model's state is full: more sequences are open than the model was loaded for");
  const PageId page = free_.back();
  free_.pop_back();
  holders_[page] = 1;
  return page;
}

}  // namespace tovrin
