#include "base/heap.h"

namespace tovrin {

void share_one_heap() {}

}  // namespace tovrin
