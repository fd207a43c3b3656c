#include "base/mapped_file.h"

#include <csignal>
#include <deque>

#include "support/support.h"

namespace tovrin::test {
namespace {

TEST(MappedFile, LostPagesReadAsZerosAndSaySo) {
  const TemporaryFolder folder;
  const std::string bytes(1 << 20, 'x');
  const MappedFile cut(folder.write("cut", bytes));
  const MappedFile whole(folder.write("whole", bytes));
  EXPECT_TRUE(cut.is_intact());

  resize_file(cut.file().path(), 0);
  EXPECT_EQ(cut.data()[bytes.size() - 1], std::byte{0});
  EXPECT_FALSE(cut.is_intact());
  EXPECT_EQ(whole.data()[bytes.size() - 1], std::byte{'x'});
  EXPECT_TRUE(whole.is_intact());
}

TEST(MappedFile, OtherBusErrorsStillEndTheProgram) {
  const TemporaryFolder folder;
  const MappedFile mapped(folder.write("file", "x"));
  EXPECT_DEATH(std::raise(SIGBUS), "");
}

TEST(MappedFile, TooManyAtOnceAreRefused) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.write("file", "x");
  std::deque<MappedFile> mapped;
  while (mapped.size() < MappedFile::kMostAtOnce) mapped.emplace_back(path);
  EXPECT_THAT(error_of([&] { mapped.emplace_back(path); }), testing::HasSubstr("mapped already"));
  mapped.pop_front();
  EXPECT_EQ(*mapped.emplace_back(path).data(), std::byte{'x'});
}

}  // namespace
}  // namespace tovrin::test
