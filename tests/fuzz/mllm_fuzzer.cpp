// The input is a .mllm file, or its config if it starts with a brace. Those in tests/data/mllm make good seeds.
#include <cstdint>

#include "fuzz/foreign_fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using tovrin::test::open_with_replacement;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const bool is_config = input.starts_with('{');
  open_with_replacement("mllm/tinyllama", is_config ? "config_tiny_llama.json" : "tinyllama-1.1b-chat-q40.mllm", input);
  open_with_replacement("mllm/qwen3", is_config ? "config_small.json" : "qwen3.mllm", input);
  return 0;
}
