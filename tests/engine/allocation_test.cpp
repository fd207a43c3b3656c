// Replaces operator new for this test program, to count allocations and to make them fail.
#include <atomic>
#include <cstdlib>
#include <new>

#include "base/file.h"
#include "engine/profile.h"
#include "engine/session.h"
#include "support/random_model.h"
#include "support/support.h"

namespace {

// The allocation that takes this to zero fails.
std::atomic<int64_t> countdown = -1;

}  // namespace

[[gnu::noinline]] void* operator new(size_t bytes) {
  void* memory = --countdown == 0 ? nullptr : std::malloc(bytes == 0 ? 1 : bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(bytes);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace tovrin::test {
namespace {

TEST(Allocation, AStepAllocatesNothing) {
  const std::vector<Token> tokens = random_tokens(300, 83);
  for (const ModelShape& shape : {ModelShape{.window = 20}, hybrid_shape()}) {
    for (const char* device : {"cpu", "reference"}) {
      const ModelOptions options{
          .device = device, .threads = 3, .batch = 70, .snapshots = 2, .value_format = WeightFormat::Q8_0};
      Session session(std::make_shared<Model>(random_checkpoint(shape), options));
      const auto profile = std::make_shared<Profile>(session.model().graph());
      const int64_t before = countdown;
      for (const size_t ahead : {10, 20, 30}) session.snapshot(ahead);
      session.feed(tokens);
      session.snapshot();
      const Chunk chunk{&session, std::span(tokens).first(5), 1};
      session.model().step({&chunk, 1});
      session.commit(2);
      session.model().set_profile(profile);
      session.feed(std::span(tokens).first(1));
      session.rewind(100);
      EXPECT_EQ(countdown, before);
    }
  }
}

TEST(Allocation, EachFailureWhileLoadingIsAnException) {
  const Checkpoint checkpoint = random_checkpoint({.layers = 1});
  const std::vector<Token> tokens = random_tokens(3, 83);
  int failures = 0;
  for (int64_t failing = 1;; ++failing) {
    countdown = failing;
    try {
      Session(std::make_shared<Model>(checkpoint, ModelOptions{.threads = 3, .batch = 4})).feed(tokens);
    } catch (const std::bad_alloc&) {
      ++failures;
    } catch (const Error&) {
      ++failures;
    }
    if (countdown.exchange(-1) > 0) break;
  }
  EXPECT_GT(failures, 100);
}

TEST(Allocation, EachFailureWhileListingAFolderIsAnException) {
  const std::filesystem::path folder = TOVRIN_TEST_DATA;
  std::vector<std::filesystem::path> paths;
  int64_t failing = 0;
  while (paths.empty()) {
    countdown = ++failing;
    try {
      paths = list_folder(folder);
    } catch (const std::bad_alloc&) {
      continue;
    }
  }
  countdown = -1;
  EXPECT_GT(failing, 3);
  EXPECT_THAT(paths, testing::Contains(folder / "models"));
}

}  // namespace
}  // namespace tovrin::test
