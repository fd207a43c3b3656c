#include "sampling/loop_detector.h"
#include "sampling/stop_strings.h"
#include "support/support.h"

namespace tovrin {
namespace {

using testing::HasSubstr;

// Cuts `text` in every possible way: bit i of `cuts` is a cut after byte i.
void expect_however_cut(const std::vector<std::string>& stops, std::string_view text, std::string_view expected) {
  for (unsigned cuts = 0; cuts < 1U << (text.size() - 1); ++cuts) {
    StopStrings stream(stops);
    std::string shown;
    for (size_t begin = 0, end = 1; end <= text.size(); ++end) {
      if (end < text.size() && (cuts >> (end - 1) & 1) == 0) continue;
      shown += stream.push(text.substr(begin, end - begin));
      begin = end;
    }
    ASSERT_EQ(stream.stopped(), expected != text) << text << ", cuts " << cuts;
    ASSERT_EQ(shown + stream.flush(), expected) << text << ", cuts " << cuts;
  }
}

TEST(StopStrings, StopsAtTheSamePlaceHoweverTheTextIsCut) {
  expect_however_cut({"END"}, "a EN END b", "a EN ");
  expect_however_cut({"aab"}, "aaaabaab", "aa");
  expect_however_cut({"abcd", "bc"}, "xabcd", "xa");
  expect_however_cut({"cd", "abcd"}, "xabcd", "x");
  expect_however_cut({"\n\n"}, "\n\nx", "");
  expect_however_cut({"é!"}, "èéé!x", "èé");
  expect_however_cut({"END"}, "the EN", "the EN");
  expect_however_cut({}, "abc", "abc");
}

TEST(StopStrings, HoldsBackOnlyWhatCouldStillMatch) {
  StopStrings stream({"<stop>"});
  EXPECT_EQ(stream.push("a <st"), "a ");
  EXPECT_EQ(stream.push("a<"), "<sta");
  EXPECT_EQ(stream.flush(), "<");
}

TEST(StopStrings, HasLimits) {
  EXPECT_THAT(test::error_of([] { StopStrings::validate({""}); }), HasSubstr("from 1 to 1024 bytes"));
  EXPECT_THAT(test::error_of([] { StopStrings::validate({std::string(1025, 'x')}); }), HasSubstr("1025"));
  EXPECT_THAT(test::error_of([] { StopStrings::validate(std::vector<std::string>(257, "x")); }), HasSubstr("257"));
}

// How many tokens it takes to notice a loop, or 0 if 5000 show none.
template <typename TokenAt>
int noticed_after(TokenAt token_at) {
  LoopDetector detector;
  for (int i = 0; i < 5000; ++i) {
    if (detector.push(token_at(i))) return i + 1;
  }
  return 0;
}

TEST(LoopDetector, NoticesLongExactCycles) {
  EXPECT_EQ(noticed_after([](int) { return 0; }), 256);
  EXPECT_EQ(noticed_after([](int i) { return i % 7; }), 256);
  EXPECT_EQ(noticed_after([](int i) { return i < 1000 ? 100 + i : i % 7; }), 1256);
  EXPECT_EQ(noticed_after([](int i) { return i % 100; }), 400);
  EXPECT_EQ(noticed_after([](int i) { return i % 512; }), 2048);
}

TEST(LoopDetector, LeavesLegitimateRepeatsAlone) {
  const auto numbered_list = [](int i) { return i % 9 == 0 ? 100 + i : i % 9; };
  const auto rows_of_zeros = [](int i) { return i % 200 == 0 ? 100 + i : i % 2; };
  const auto refrain_sung_three_times = [](int i) { return i < 450 ? i % 150 : i; };
  EXPECT_EQ(noticed_after(numbered_list), 0);
  EXPECT_EQ(noticed_after(rows_of_zeros), 0);
  EXPECT_EQ(noticed_after(refrain_sung_three_times), 0);
}

}  // namespace
}  // namespace tovrin
