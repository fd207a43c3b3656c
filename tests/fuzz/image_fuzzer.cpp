#include <cstdint>

#include "base/error.h"
#include "image/picture.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    tovrin::resized(tovrin::decode_picture({reinterpret_cast<const char*>(data), size}), 5, 3);
  } catch (const tovrin::Error&) {
    return 0;  // Anything but an Error is a finding.
  }
  return 0;
}
