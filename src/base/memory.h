#pragma once

#include <cstddef>
#include <cstdint>

namespace tovrin {

// Zeroed memory that the system commits as it is first touched, on huge pages where it has them. The start is aligned
// to at least 4096 bytes, and an inaccessible page follows the last page.
class PageBuffer {
 public:
  PageBuffer() = default;
  explicit PageBuffer(size_t bytes);
  PageBuffer(PageBuffer&& other) noexcept;
  PageBuffer& operator=(PageBuffer&& other) noexcept;
  ~PageBuffer();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data_);
  }

 private:
  [[noreturn]] static void fail_to_allocate(size_t bytes);

  void* mapping_ = nullptr;
  size_t mapping_bytes_ = 0;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

size_t system_page_bytes();

}  // namespace tovrin
