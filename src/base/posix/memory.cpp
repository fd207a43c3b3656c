#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/arithmetic.h"

namespace tovrin {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;

}  // namespace

size_t system_page_bytes() { return static_cast<size_t>(::sysconf(_SC_PAGESIZE)); }

PageBuffer::PageBuffer(size_t bytes) : size_(bytes) {
  if (bytes == 0) return;
  const size_t page_bytes = system_page_bytes();
  const size_t alignment = bytes >= kHugePageBytes ? kHugePageBytes : page_bytes;
  mapping_bytes_ = checked_add(bytes, alignment + 2 * page_bytes);
  mapping_ = ::mmap(nullptr, mapping_bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping_ == MAP_FAILED) fail_to_allocate(bytes);

  const auto address = reinterpret_cast<uintptr_t>(mapping_);
  data_ = static_cast<std::byte*>(mapping_) + (round_up(address, alignment) - address);
  if (::mprotect(data_, round_up(bytes, page_bytes), PROT_READ | PROT_WRITE) != 0) {
    ::munmap(mapping_, mapping_bytes_);
    fail_to_allocate(bytes);
  }
#ifdef MADV_HUGEPAGE
  ::madvise(data_, bytes, MADV_HUGEPAGE);
#endif
}

PageBuffer::~PageBuffer() {
  if (mapping_ != nullptr) ::munmap(mapping_, mapping_bytes_);
}

}  // namespace tovrin
