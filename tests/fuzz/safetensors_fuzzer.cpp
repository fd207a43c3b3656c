// The input replaces one file of a Hugging Face folder: config.json if it starts with a brace, and otherwise
// model.safetensors. Those in tests/data/models make good seeds.
#include <cstdint>
#include <string>

#include "fuzz/checkpoint_fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const tovrin::test::FuzzFolder folder;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::string header = R"({"lm_head.weight":{"dtype":"F16","shape":[1,1],"data_offsets":[0,2]}})";
  const std::string weights = static_cast<char>(header.size()) + std::string(7, '\0') + header + "00";
  const bool is_config = input.starts_with('{');
  folder.write("config.json", is_config ? input : R"({"model_type":"gemma3"})");
  folder.write("model.safetensors", is_config ? weights : input);
  folder.open_and_read();
  return 0;
}
