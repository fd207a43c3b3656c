// The input replaces the file of an MNN folder that it starts like. Those in tests/data/mnn make good seeds.
#include <cstdint>

#include "fuzz/foreign_fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using tovrin::test::open_with_replacement;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  if (input.starts_with("430")) {
    open_with_replacement("mnn/qwen2-3.2.0", "tokenizer.txt", input);
  } else if (input.starts_with('{')) {
    open_with_replacement("mnn/qwen2-3.2.0", "llm_config.json", input);
    open_with_replacement("mnn/qwen2-4d40bdbd", "llm_config.json", input);
  } else {
    for (const char* model : {"mnn/qwen3-3.6.1", "mnn/qwen3-4d40bdbd-fused", "mnn/llama-gguf2mnn"}) {
      for (const char* file : {"llm.mnn", "llm.mnn.weight"}) open_with_replacement(model, file, input);
    }
  }
  return 0;
}
