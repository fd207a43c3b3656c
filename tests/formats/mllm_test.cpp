// The files in tests/data/mllm are compared with transformers in tests/cli/test_mllm.py.
#include <cmath>

#include "formats/checkpoint.h"
#include "formats/mllm/scale_repair.h"
#include "formats/model_files.h"
#include "support/random_tensor.h"

namespace tovrin::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// Both quantisers chose the same codes, and fp16 holds an integer of 16 bits to within 16.
TEST(MllmScales, TheRepairComesWithinRoundingOfTheSoundFile) {
  const Checkpoint sound = open_checkpoint(data_path("mllm/tinyllama"));
  const Checkpoint repaired = open_checkpoint(data_path("mllm/tinyllama-corrupt.mllm"),
                                              {.config = data_path("mllm/tinyllama/config_tiny_llama.json")});
  EXPECT_THAT(sound.notes, testing::IsEmpty());
  EXPECT_THAT(repaired.notes, testing::ElementsAre(HasSubstr("16 tensors")));
  for (const auto& [name, tensor] : sound.tensors) {
    const std::vector<float> expected = read_floats(tensor);
    const std::vector<float> found = read_floats(repaired.tensors.at(name));
    for (size_t i = 0; i < expected.size(); ++i) ASSERT_NEAR(found[i], expected[i], std::abs(expected[i]) / 64) << name;
  }
}

TEST(MllmScales, AreRepairedInEveryFormatThatMllmWrites) {
  using enum WeightFormat;
  std::mt19937 random(1);
  const std::pair<WeightFormat, std::vector<size_t>> scale_offsets[] = {{Q4_0, {0}},   {Q8_0, {0}},   {Q4_K, {0, 2}},
                                                                        {Q6_K, {208}}, {Q3_K, {108}}, {Q2_K, {80, 82}}};
  for (const auto& [format, offsets] : scale_offsets) {
    const Tensor sound = random_tensor(random, "matrix", format, 3, 512, 1);
    std::vector<std::byte> expected(sound.bytes());
    sound.read_rows(0, 3, expected.data());
    std::vector<std::byte> bytes = expected;
    for (size_t block = 0; block < bytes.size(); block += format_info(format).block_bytes) {
      for (const size_t offset : offsets) {
        expected[block + offset] &= std::byte{0xe0};  // so that nothing is rounded
        uint16_t bits = 0;
        std::memcpy(&bits, &expected[block + offset], 2);
        bits = float_to_half(bits);
        std::memcpy(&bytes[block + offset], &bits, 2);
      }
    }
    const Tensor corrupt = tensor_of("matrix", format, 3, 512, bytes);
    EXPECT_FALSE(mllm::has_corrupt_scales(sound));
    EXPECT_TRUE(mllm::has_corrupt_scales(corrupt));
    mllm::with_repaired_scales(corrupt).read_rows(0, 3, bytes.data());
    EXPECT_EQ(bytes, expected) << format_info(format).name;
  }
}

TEST(MllmFiles, DamageIsNamed) {
  for (const auto& [model, name] : {std::pair("tinyllama", "tinyllama-1.1b-chat-q40.mllm"), {"qwen3", "qwen3.mllm"}}) {
    const TemporaryFolder folder;
    std::filesystem::copy(data_path("mllm") / model, folder.path());
    const std::string whole = read_file(folder.path() / name, 1 << 20);
    const auto refusal = [&, file = name](std::string_view bytes) {
      return error_of([&] { open_checkpoint(folder.write(file, bytes)); });
    };
    for (const size_t bytes : {size_t{2}, size_t{9}, size_t{600}, whole.size() - 1}) {
      EXPECT_THAT(refusal(whole.substr(0, bytes)), AllOf(HasSubstr(name), HasSubstr("truncated")));
    }
    EXPECT_THAT(refusal("GGUF" + whole.substr(4)), HasSubstr("no .mllm file"));
    EXPECT_THAT(refusal(raw(23333) + whole.substr(4)), HasSubstr("a vocabulary"));
  }
}

TEST(MllmFiles, ATypeThatIsPackedForOneCpuIsRefused) {
  const TemporaryFolder folder;
  std::filesystem::copy(data_path("mllm/qwen3"), folder.path());
  folder.write("qwen3.mllm", read_file(folder.path() / "qwen3.mllm", 1 << 20).replace(532 + 4, 4, raw(134)));
  EXPECT_THAT(error_of([&] { open_checkpoint(folder.path()); }), AllOf(HasSubstr("type 134"), HasSubstr("GGUF")));
}

}  // namespace
}  // namespace tovrin::test
