#include "base/memory.h"

#include "base/arithmetic.h"
#include "base/windows/win32.h"

namespace tovrin {

size_t system_page_bytes() {
  SYSTEM_INFO system{};
  ::GetSystemInfo(&system);
  return system.dwPageSize;
}

// Huge pages would take a privilege that users do not have.
PageBuffer::PageBuffer(size_t bytes) : size_(bytes) {
  if (bytes == 0) return;
  mapping_bytes_ = checked_add(bytes, 2 * system_page_bytes());
  mapping_ = ::VirtualAlloc(nullptr, mapping_bytes_, MEM_RESERVE, PAGE_NOACCESS);
  if (mapping_ == nullptr) fail_to_allocate(bytes);
  data_ = static_cast<std::byte*>(::VirtualAlloc(mapping_, bytes, MEM_COMMIT, PAGE_READWRITE));
  if (data_ == nullptr) {
    ::VirtualFree(mapping_, 0, MEM_RELEASE);
    fail_to_allocate(bytes);
  }
}

PageBuffer::~PageBuffer() {
  if (mapping_ != nullptr) ::VirtualFree(mapping_, 0, MEM_RELEASE);
}

}  // namespace tovrin
