#include "base/memory.h"

#include <utility>

#include "base/error.h"
#include "base/string_utils.h"

namespace tovrin {

PageBuffer::PageBuffer(PageBuffer&& other) noexcept { *this = std::move(other); }

PageBuffer& PageBuffer::operator=(PageBuffer&& other) noexcept {
  std::swap(mapping_, other.mapping_);
  std::swap(mapping_bytes_, other.mapping_bytes_);
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  return *this;
}

void PageBuffer::fail_to_allocate(size_t bytes) {
  fail("out of memory: the system refused {}. Close other programs, or use a smaller model, -c or -b",
       format_bytes(bytes));
}

}  // namespace tovrin
