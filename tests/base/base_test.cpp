#include <nlohmann/json.hpp>

#include <cmath>

#include "base/arithmetic.h"
#include "base/file.h"
#include "base/half.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/string_utils.h"
#include "support/support.h"

namespace tovrin::test {
namespace {

using testing::HasSubstr;

// The first four are from RFC 4648, section 10.
TEST(Base64, DecodesEitherAlphabetHoweverItIsWrapped) {
  EXPECT_EQ(from_base64(""), "");
  EXPECT_EQ(from_base64("Zg=="), "f");
  EXPECT_EQ(from_base64("Zm9vYmE="), "fooba");
  EXPECT_EQ(from_base64("Zm9vYmFy"), "foobar");
  EXPECT_EQ(from_base64("Zm9v\r\nYg\n"), "foob");
  for (const char* text : {"+/+/", "-_-_"}) EXPECT_EQ(from_base64(text), "\xfb\xff\xbf");
  for (const char* text : {"Zg==Zg==", "Zm9v!"}) EXPECT_EQ(from_base64(text), std::nullopt);
}

TEST(Half, WidensAsTheStandardDefines) {
  for (uint32_t bits = 0; bits < 0x7c00; ++bits) {
    const int exponent = static_cast<int>(bits >> 10);
    const auto fraction = static_cast<float>(bits & 1023);
    const float expected = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    ASSERT_EQ(half_to_float(static_cast<uint16_t>(bits)), expected);
    ASSERT_EQ(half_to_float(static_cast<uint16_t>(bits | 0x8000)), -expected);
  }
  EXPECT_EQ(half_to_float(0xfc00), -INFINITY);
  EXPECT_TRUE(std::isnan(half_to_float(0x7c01)));
}

TEST(Half, NarrowsToNearestEven) {
  for (uint16_t low = 0; low < 0x7c00; ++low) {
    const auto high = static_cast<uint16_t>(low + 1);
    const float tie = (half_to_float(low) + (high == 0x7c00 ? 65536 : half_to_float(high))) / 2;
    ASSERT_EQ(float_to_half(half_to_float(low)), low);
    ASSERT_EQ(float_to_half(std::nextafter(tie, 0.0F)), low);
    ASSERT_EQ(float_to_half(tie), low % 2 == 0 ? low : high);
    ASSERT_EQ(float_to_half(-std::nextafter(tie, INFINITY)), high | 0x8000);
  }
  EXPECT_TRUE(std::isnan(half_to_float(float_to_half(NAN))));
  EXPECT_EQ(bfloat_to_float(float_to_bfloat(1 + 0x1p-8F)), 1);
  EXPECT_EQ(bfloat_to_float(float_to_bfloat(1 + 0x3p-8F)), 1 + 0x1p-6F);
  EXPECT_TRUE(std::isnan(bfloat_to_float(float_to_bfloat(std::bit_cast<float>(0x7f800001U)))));
}

TEST(Arithmetic, RefusesOverflow) {
  EXPECT_EQ(checked_multiply(262144, 2560 * 4), 2684354560U);
  EXPECT_THAT(error_of([] { checked_multiply(uint64_t{1} << 32, uint64_t{1} << 32); }), HasSubstr("64 bits"));
  EXPECT_THAT(error_of([] { checked_add(UINT64_MAX, 1); }), HasSubstr("64 bits"));
}

TEST(File, ShrinkingWhileOpenIsAnError) {
  const TemporaryFolder folder;
  const File file(folder.write("weights", "0123456789"));
  std::array<std::byte, 4> bytes{};
  file.read(6, bytes);
  EXPECT_EQ(bytes[3], std::byte{'9'});
  std::filesystem::resize_file(file.path(), 8);
  EXPECT_THAT(error_of([&] { file.read(6, bytes); }), HasSubstr("truncated"));
}

TEST(File, NamesWhatItCannotRead) {
  const TemporaryFolder folder;
  EXPECT_THAT(error_of([&] { File(folder.path() / "absent"); }), HasSubstr("absent: No such file"));
  EXPECT_THAT(error_of([&] { File{folder.path()}; }), HasSubstr("not a regular file"));
  EXPECT_THAT(error_of([&] { read_file(folder.path(), 10); }), HasSubstr("Is a directory"));
  EXPECT_EQ(read_file(folder.write("text", "12345"), 5), "12345");
  EXPECT_THAT(error_of([&] { read_file(folder.path() / "text", 4); }), HasSubstr("limit of 4 B"));
}

TEST(Json, TakesAByteOrderMarkAndKeepsItsLimits) {
  EXPECT_EQ(parse_json("\xEF\xBB\xBF{\"a\": 1}\r\n")["a"], 1);
  EXPECT_THAT(error_of([] { parse_json("{\n\"a\": }"); }), HasSubstr("line 2"));
  EXPECT_THAT(error_of([] { parse_json(std::string(100000, '[')); }), HasSubstr("nested deeper"));
  const std::string_view mixed = R"({"b": [1, {"z": 1, "y": [], "z": {"x": null}}], "a": -2.5, "b2": {}, "a": "last"})";
  EXPECT_EQ(parse_json(mixed).dump(), Json::parse(mixed).dump());
  std::string many = "[";
  for (size_t i = 0; i < kMaxJsonContainers; ++i) many += "[],";
  EXPECT_THAT(error_of([&] { parse_json(many); }), HasSubstr("objects and arrays"));
  std::string wide = "{";
  for (size_t key = 0; key < kMaxJsonKeys; ++key) wide += fmt::format("\"{}\": [{{\"a\": 0}}],", key);
  EXPECT_EQ(parse_json(wide.substr(0, wide.size() - 1) + "}").size(), kMaxJsonKeys);
  EXPECT_THAT(error_of([&] { parse_json(wide + "\"last\": 0}"); }), HasSubstr("more than 4096 keys"));
}

TEST(PageBuffer, RefusalIsAnError) {
  EXPECT_THAT(error_of([] { PageBuffer{size_t{1} << 60}; }), HasSubstr("out of memory"));
}

}  // namespace
}  // namespace tovrin::test
