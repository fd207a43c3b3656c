// The input is a config.json, a zero byte, and a model.safetensors.
#include <algorithm>
#include <cstdint>

#include "fuzz/checkpoint_fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const tovrin::test::FuzzFolder folder;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::string_view config = input.substr(0, input.find('\0'));
  folder.write("config.json", config);
  folder.write("model.safetensors", input.substr(std::min(config.size() + 1, size)));
  folder.open_and_read();
  return 0;
}
