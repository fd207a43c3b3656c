// The input is a GGUF file. Those in tests/data/models make good seeds.
#include <cstdint>

#include "fuzz/checkpoint_fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const tovrin::test::FuzzFolder folder;
  folder.write("model.gguf", {reinterpret_cast<const char*>(data), size});
  folder.open_and_read();
  return 0;
}
