#include "base/mapped_file.h"

#include <array>

namespace tovrin {
namespace {

std::array<MappingWatch, MappedFile::kMostAtOnce> watches;

}  // namespace

MappingWatch* MappingWatch::take(std::byte* start, size_t bytes) {
  for (MappingWatch& watch : watches) {
    if (watch.is_taken.exchange(true)) continue;
    watch.has_faulted = false;
    watch.bytes = bytes;
    watch.start = start;
    return &watch;
  }
  return nullptr;
}

MappingWatch* MappingWatch::holding(const void* address) {
  for (MappingWatch& watch : watches) {
    const auto first = reinterpret_cast<uintptr_t>(watch.start.load());
    if (first != 0 && reinterpret_cast<uintptr_t>(address) - first < watch.bytes) return &watch;
  }
  return nullptr;
}

void MappingWatch::release() {
  start = nullptr;
  is_taken = false;
}

}  // namespace tovrin
