#include "base/mapped_file.h"

#include <mutex>

#include "base/error.h"
#include "base/windows/win32.h"

namespace tovrin {
namespace {

// The view gives way to reserved addresses, where each page that is touched then becomes zeros. Other threads fault in
// between, and wait.
LONG WINAPI on_page_fault(EXCEPTION_POINTERS* fault) {
  const EXCEPTION_RECORD& record = *fault->ExceptionRecord;
  if (record.ExceptionCode != EXCEPTION_IN_PAGE_ERROR && record.ExceptionCode != EXCEPTION_ACCESS_VIOLATION) {
    return EXCEPTION_CONTINUE_SEARCH;
  }
  const bool is_read = record.ExceptionInformation[0] == 0;
  void* const address = reinterpret_cast<void*>(record.ExceptionInformation[1]);  // NOLINT(performance-no-int-to-ptr)
  MappingWatch* const watch = MappingWatch::holding(address);
  if (watch == nullptr || !is_read) return EXCEPTION_CONTINUE_SEARCH;

  static std::mutex replacing;
  const std::scoped_lock lock(replacing);
  if (!watch->has_faulted.exchange(true)) {
    ::UnmapViewOfFile(watch->start);
    ::VirtualAlloc(watch->start, watch->bytes, MEM_RESERVE, PAGE_NOACCESS);
  }
  return ::VirtualAlloc(address, 1, MEM_COMMIT, PAGE_READONLY) != nullptr ? EXCEPTION_CONTINUE_EXECUTION
                                                                          : EXCEPTION_CONTINUE_SEARCH;
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) : file_(path) {
  const win32::OwnedHandle mapping(
      ::CreateFileMappingW(win32::handle_of(file_.descriptor()), nullptr, PAGE_READONLY, 0, 0, nullptr), ::CloseHandle);
  if (mapping) data_ = static_cast<std::byte*>(::MapViewOfFile(mapping.get(), FILE_MAP_READ, 0, 0, 0));
  if (data_ == nullptr) {
    const std::string reason = win32::last_error();
    fail("cannot map {}: {}", path.string(), reason);
  }
  [[maybe_unused]] static void* const handler = ::AddVectoredExceptionHandler(1, on_page_fault);
  watch_ = MappingWatch::take(data_, file_.size());
  if (watch_ == nullptr) {
    ::UnmapViewOfFile(data_);
    fail("cannot map {}: {} files are mapped already", path.string(), kMostAtOnce);
  }
}

MappedFile::~MappedFile() {
  const bool is_replaced = watch_->has_faulted;
  watch_->release();
  is_replaced ? ::VirtualFree(data_, 0, MEM_RELEASE) : ::UnmapViewOfFile(data_);
}

bool MappedFile::is_resident(std::span<const std::byte> /*part*/) { return false; }

void MappedFile::start_reading(std::span<const std::byte> part) {
  WIN32_MEMORY_RANGE_ENTRY range{const_cast<std::byte*>(part.data()), part.size()};
  ::PrefetchVirtualMemory(::GetCurrentProcess(), 1, &range, 0);
}

bool MappedFile::finish_reading(std::span<const std::byte> /*part*/) { return true; }

}  // namespace tovrin
