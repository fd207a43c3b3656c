// The container: values, tensors and shards.
#include <cmath>
#include <limits>

#include "formats/gguf/gguf_file.h"
#include "formats/gguf_fixture.h"

namespace tovrin::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

TEST_F(Gguf, ValuesOfEveryType) {
  std::vector<std::string> words;
  std::vector<GgufValue> elements;
  for (size_t i = 0; i < 3000; ++i) {  // Several buffers' worth, with one word larger than a buffer.
    words.emplace_back(i == 1500 ? 300'000 : i % 200, static_cast<char>('a' + i % 26));
    elements.emplace_back(words.back().c_str());
  }
  const GgufBytes bytes{{{"u8", {0, "\xff"}},
                         {"i8", {1, "\xff"}},
                         {"u16", {2, "\xfe\xff"}},
                         {"i16", {3, "\xfe\xff"}},
                         {"u32", {4, raw(-3)}},
                         {"i32", -3},
                         {"u64", {10, raw(uint64_t{1} << 63)}},
                         {"i64", {11, raw(int64_t{-4})}},
                         {"f32", 0.5},
                         {"f64", {12, raw(0.1)}},
                         {"flag", true},
                         {"text", "hi"},
                         {"a", GgufValue::array(elements)},
                         {"numbers", GgufValue::array({1, -2})}}};
  const GgufFile file(folder.write("values.gguf", bytes.str()));

  const std::map<std::string, int64_t> integers{
      {"u8", 255},         {"i8", -1},  {"u16", 65534}, {"i16", -2},
      {"u32", 4294967293}, {"i32", -3}, {"i64", -4},    {"u64", std::numeric_limits<int64_t>::max()}};
  for (const auto& [key, value] : integers) EXPECT_EQ(file.get<int64_t>(key), value) << key;
  EXPECT_EQ(file.get<double>("f32"), 0.5);
  EXPECT_EQ(file.get<double>("f64"), 0.1);
  EXPECT_TRUE(file.get<bool>("flag"));
  EXPECT_EQ(file.get<std::string>("text"), "hi");
  EXPECT_TRUE(file.get<std::vector<std::string>>("a") == words);
  EXPECT_THAT(file.get<std::vector<int64_t>>("numbers"), ElementsAre(1, -2));
  EXPECT_THAT(file.get<std::vector<float>>("numbers"), ElementsAre(1, -2));
  EXPECT_FALSE(file.find<bool>("absent"));
  EXPECT_THAT(error_of([&] { file.get<bool>("absent"); }), HasSubstr("absent is missing"));
  EXPECT_EQ(error_of([&] { file.get<int64_t>("numbers"); }),
            "the key numbers should hold one integer, but has the type array of int32");
}

TEST_F(Gguf, Version2AndOtherAlignments) {
  GgufBytes gguf = model();
  gguf.keys["general.alignment"] = 256;
  gguf.alignment = 256;
  gguf.tensors.push_back({"second", {3}, raw_floats({7, 8, 9})});
  const Checkpoint checkpoint = open_checkpoint(folder.write("v2.gguf", gguf.str().replace(4, 1, "\x02")));
  EXPECT_THAT(read_floats(checkpoint.tensors.at("second")), ElementsAre(7, 8, 9));
}

TEST_F(Gguf, EveryCutIsReported) {
  const std::filesystem::path path = folder.write("model.gguf", model().str());
  for (size_t size = std::filesystem::file_size(path) - 1; size > 0; --size) {
    std::filesystem::resize_file(path, size);
    ASSERT_THAT(error_at(path), HasSubstr("model.gguf: the file is truncated"));
  }
}

TEST_F(Gguf, OtherFilesAreNamed) {
  const auto with_version = [](uint32_t version) { return model().str().replace(4, 4, raw(version)); };
  EXPECT_THAT(error(with_version(1)), HasSubstr("version 1"));
  EXPECT_THAT(error(with_version(3U << 24)), HasSubstr("big-endian"));
  EXPECT_THAT(error("tjgg and more"), HasSubstr("GGML file"));
  EXPECT_THAT(error("PK\x03\x04"), HasSubstr(R"(not a GGUF file: it starts with "PK\x03\x04")"));
  EXPECT_THAT(error(""), HasSubstr("is empty"));
  EXPECT_THAT(error("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("Git LFS pointer"));
  EXPECT_THAT(error("\r\n<!DOCTYPE html>"), HasSubstr("web page"));
  EXPECT_THAT(error(model("clip").str()), HasSubstr("mmproj"));
  EXPECT_THAT(error(model("mamba\x1b").str()), HasSubstr(R"(architecture "mamba\x1b")"));

  GgufBytes gguf = model();
  gguf.tensors.clear();
  EXPECT_THAT(error(gguf.str()), HasSubstr("no weights"));
  gguf.keys["general.type"] = "adapter";
  EXPECT_THAT(error(gguf.str()), HasSubstr("LoRA"));
}

TEST_F(Gguf, HugeCountsAreRefusedBeforeAnythingIsAllocated) {
  constexpr uint64_t kHuge = ~uint64_t{0};
  EXPECT_THAT(error(model().str().replace(8, 8, raw(kHuge))), HasSubstr("tensors, and the limit"));
  EXPECT_THAT(error(model().str().replace(16, 8, raw(kHuge))), HasSubstr("keys, and the limit"));
  EXPECT_THAT(error(model().str().replace(24, 8, raw(kHuge))), HasSubstr("passes the limit"));
  EXPECT_THAT(error(model("llama", {{"x", {9, raw(10) + raw(uint64_t{1} << 61)}}}).str()), HasSubstr("elements"));
  EXPECT_THAT(error(model("llama", {{"x", {9, raw(9) + raw(uint64_t{1})}}}).str()), HasSubstr("nested"));
  EXPECT_THAT(error(model("llama", {{"x", {13, ""}}}).str()), HasSubstr("unknown type 13"));
}

TEST_F(Gguf, BadTensorsAreNamed) {
  const std::string data(64, '\0');
  const std::vector<std::pair<GgufBytes::Entry, std::string>> cases{
      {{"t", {256}, data, 34}, "tensor t has the format TQ1_0"},
      {{"t", {256}, data, 40}, "tensor t has the format NVFP4"},
      {{"t", {256}, data, 256}, "tensor t has the unknown format 256"},
      {{"t", {33}, data, 2}, "Q4_0 needs a multiple of 32"},
      {{"t", {4, 0}, data}, "tensor t has the shape [0, 4]"},
      {{"t", {1ULL << 62, 4}, data}, "tensor t has the shape"},
      {{"t", {4, 1ULL << 32, 1ULL << 32}, data}, "does not fit 64 bits"},
      {{"t", {1, 1, 1, 1, 1}, data}, "5 dimensions"},
      {{"t", {4}, data, 0, 32}, "should be at 96"},
      {{"t\n", {4}, data}, R"(named "t\n")"},
      {{"token_embd.weight", {4}, data}, "occurs twice"},
      {{"blk.0.attn_q.weight", {1, 11}, data}, "give it 12 outputs"},
      {{"rope_freqs.weight", {4}, data}, "has 3 frequencies"},
      {{"rope_freqs.weight", {3}, data}, "rope_freqs.weight is 0"},
  };
  for (const auto& [tensor, message] : cases) {
    GgufBytes gguf = model();
    gguf.tensors.push_back(tensor);
    EXPECT_THAT(error(gguf.str()), HasSubstr(message));
  }
}

TEST_F(Gguf, RowsBeyondFourGibibytes) {
  constexpr size_t kRows = 524288;
  constexpr size_t kColumns = 2560;
  GgufBytes gguf = model();
  gguf.tensors = {{"big", {kColumns, kRows}, ""}};
  const std::filesystem::path path = folder.write("sparse.gguf", gguf.str());
  std::filesystem::resize_file(path, gguf.str().size() + (kRows - 1) * kColumns * sizeof(float));
  std::ofstream(path, std::ios::binary | std::ios::app) << raw_floats(counting(kColumns));
  EXPECT_EQ(read_floats(row_range(open_checkpoint(path).tensors.at("big"), kRows - 1, 1)), counting(kColumns));
}

TEST_F(Gguf, SplitModelOpensFromAnyShardOrItsFolder) {
  for (const auto& path :
       {write_shard(1, shard(1)), write_shard(2, shard(2)), write_shard(3, shard(3)), folder.path()}) {
    const Checkpoint checkpoint = open_checkpoint(path);
    ASSERT_THAT(checkpoint.tensors, ElementsAre(Key("t1"), Key("t2"), Key("t3")));
    EXPECT_THAT(read_floats(checkpoint.tensors.at("t3")), ElementsAre(3, 4));
  }
}

TEST_F(Gguf, FaultyShardsAreNamed) {
  const std::filesystem::path second = write_shard(2, shard(2));
  EXPECT_THAT(error_at(second), HasSubstr("m-00001-of-00003.gguf is missing"));
  write_shard(1, shard(1));
  EXPECT_THAT(error_at(second), HasSubstr("m-00003-of-00003.gguf is missing"));
  write_shard(3, shard(2));
  EXPECT_THAT(error_at(second), AllOf(HasSubstr("m-00003-of-00003.gguf"), HasSubstr("but it is shard 2 of 3")));
  write_shard(3, shard(3, 4));
  EXPECT_THAT(error_at(second), AllOf(HasSubstr("m-00003-of-00003.gguf"), HasSubstr("one with 4")));
  GgufBytes emptied = shard(3);
  emptied.tensors.clear();
  write_shard(3, emptied);
  EXPECT_THAT(error_at(second), HasSubstr("should hold 3 tensors, but hold 2"));

  EXPECT_THAT(error(shard(2).str()), HasSubstr("must end in -00002-of-00003.gguf"));
  EXPECT_THAT(error(shard(1).str() + shard(2).str() + shard(3).str()), HasSubstr("joined"));
}

TEST_F(Gguf, FolderMustHoldOneModel) {
  EXPECT_THAT(error_at(folder.path()), HasSubstr("holds no model"));
  folder.write("config.json", "{}");
  folder.write("mmproj-F16.gguf", model("clip").str());
  folder.write("mtp-a.gguf", hybrid().str());
  folder.write("._a.gguf", "resource fork");
  const std::filesystem::path only = folder.write("a.GGUF", model().str());
  EXPECT_EQ(open_checkpoint(folder.path()).path, only);
  folder.write("b.gguf", model().str());
  EXPECT_THAT(error_at(folder.path()), HasSubstr("2 GGUF models, such as a.GGUF and b.gguf"));
  EXPECT_THAT(error_at(folder.path() / "c.gguf"), HasSubstr("No such file"));
}

}  // namespace
}  // namespace tovrin::test
