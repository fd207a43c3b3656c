#include "image/picture.h"

#include "base/file.h"
#include "support/support.h"

namespace tovrin::test {
namespace {

using testing::HasSubstr;

std::string file_of(const std::string& name) { return read_file(data_path("images/" + name), kMaxImageBytes); }

std::string seen_in(std::string_view file) {
  const Picture picture = resized(decode_picture(file), 19, 14);
  return {picture.rgb.begin(), picture.rgb.end()};
}

TEST(Picture, IsPillowsToTheBit) {
  size_t count = 0;
  for (const std::filesystem::path& path : list_folder(data_path("images"))) {
    if (path.extension() != ".rgb") continue;
    EXPECT_TRUE(seen_in(file_of(path.stem().string())) == file_of(path.filename().string())) << path;
    ++count;
  }
  EXPECT_EQ(count, 21);
}

TEST(Picture, StrayBytesInAJpegChangeNothing) {
  std::string file = file_of("turned.jpg");
  file.insert(file.find("\xff\xe1"), "\1\2\xff");
  EXPECT_TRUE(seen_in(file + "a phone's trailer") == file_of("turned.jpg.rgb"));
}

TEST(Picture, AFileThatIsCutShortIsRefused) {
  constexpr size_t kTrailerBytes = 24;
  for (const char* name : {"baseline.jpg", "progressive.jpg", "alpha.png", "lossy.webp", "alpha.webp"}) {
    const std::string file = file_of(name);
    for (size_t size = 0; size + kTrailerBytes < file.size(); size += 7) {
      EXPECT_THROW(decode_picture(file.substr(0, size)), Error) << name << " at " << size;
    }
  }
}

TEST(Picture, TheLimitIsCheckedBeforeDecoding) {
  std::string file = file_of("baseline.jpg");
  file.replace(file.find("\xff\xc0") + 5, 4, "\x30\x01\x40\x01");
  EXPECT_THAT(error_of([&] { decode_picture(file); }), HasSubstr("16385 x 12289 pixels, and the limit is 128 million"));
}

TEST(Picture, OtherFormatsAreNamed) {
  EXPECT_THAT(error_of([] { decode_picture("GIF89a"); }), HasSubstr("a GIF"));
  EXPECT_THAT(error_of([] { decode_picture("....ftypheic"); }), HasSubstr("HEIC"));
}

}  // namespace
}  // namespace tovrin::test
