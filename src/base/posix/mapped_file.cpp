#include "base/mapped_file.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <mutex>
#include <system_error>

#include "base/arithmetic.h"
#include "base/memory.h"

namespace tovrin {
namespace {

struct sigaction earlier_bus_action;

void on_bus_error(int signal, siginfo_t* info, void* context) {
  if (MappingWatch* const watch = MappingWatch::holding(info->si_addr)) {
    watch->has_faulted = true;
    if (::mmap(watch->start, watch->bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
      return;
  }
  if ((earlier_bus_action.sa_flags & SA_SIGINFO) != 0) {
    earlier_bus_action.sa_sigaction(signal, info, context);
  } else {
    ::sigaction(SIGBUS, &earlier_bus_action, nullptr);
    ::raise(SIGBUS);
  }
}

void handle_bus_errors() {
  static std::once_flag installed;
  std::call_once(installed, [] {
    struct sigaction action{};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO;
    ::sigaction(SIGBUS, &action, &earlier_bus_action);
  });
}

// Calls `use(start, bytes)` for pieces of the whole pages that hold `part`, until it returns false.
template <typename Use>
bool for_each_piece(std::span<const std::byte> part, size_t piece_bytes, const Use& use) {
  const size_t lead = reinterpret_cast<uintptr_t>(part.data()) % system_page_bytes();
  std::byte* start = const_cast<std::byte*>(part.data()) - lead;
  for (size_t at = 0; at < lead + part.size(); at += piece_bytes) {
    if (!use(start + at, std::min(piece_bytes, lead + part.size() - at))) return false;
  }
  return true;
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) : file_(path) {
  void* mapping = ::mmap(nullptr, file_.size(), PROT_READ, MAP_SHARED, file_.descriptor(), 0);
  if (mapping == MAP_FAILED) {
    const std::string reason = std::generic_category().message(errno);
    fail("cannot map {}: {}", path.string(), reason);
  }
  data_ = static_cast<std::byte*>(mapping);
  handle_bus_errors();
  watch_ = MappingWatch::take(data_, file_.size());
  if (watch_ == nullptr) {
    ::munmap(data_, file_.size());
    fail("cannot map {}: {} files are mapped already", path.string(), kMostAtOnce);
  }
}

MappedFile::~MappedFile() {
  watch_->release();
  ::munmap(data_, file_.size());
}

bool MappedFile::is_resident([[maybe_unused]] std::span<const std::byte> part) {
#ifdef __linux__
  std::array<unsigned char, 1024> states{};
  const size_t page_bytes = system_page_bytes();
  return for_each_piece(part, states.size() * page_bytes, [&](std::byte* start, size_t bytes) {
    return ::mincore(start, bytes, states.data()) == 0 &&
           std::all_of(states.data(), states.data() + ceil_div(bytes, page_bytes),
                       [](unsigned char state) { return (state & 1) != 0; });
  });
#else
  return false;
#endif
}

void MappedFile::start_reading(std::span<const std::byte> part) {
  constexpr size_t kReadAheadBytes = size_t{128} << 10;  // Linux cuts a longer request down to the disk's setting
  for_each_piece(part, kReadAheadBytes,
                 [](std::byte* start, size_t bytes) { return ::madvise(start, bytes, MADV_WILLNEED) == 0; });
}

// Kernels before 5.14 refuse the advice, and then pages arrive as they are touched.
bool MappedFile::finish_reading([[maybe_unused]] std::span<const std::byte> part) {
#ifdef __linux__
  constexpr int kPopulateRead = 22;  // MADV_POPULATE_READ, which older C libraries do not name
  return for_each_piece(part, size_t{1} << 30, [](std::byte* start, size_t bytes) {
    return ::madvise(start, bytes, kPopulateRead) == 0 || (errno != EFAULT && errno != EHWPOISON);
  });
#else
  return true;
#endif
}

}  // namespace tovrin
