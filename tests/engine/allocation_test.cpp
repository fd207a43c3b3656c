// Replaces operator new for this test program, to count allocations and to make them fail.
#include <atomic>
#include <cstdlib>
#include <new>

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
  const Checkpoint checkpoint = random_checkpoint({.window = 20});
  const std::vector<Token> tokens = random_tokens(300, 83);
  for (const char* device : {"cpu", "reference"}) {
    Session session(std::make_shared<Model>(checkpoint, ModelOptions{.device = device, .threads = 3, .batch = 70}));
    const int64_t before = countdown;
    session.feed(tokens);
    session.snapshot();
    session.feed(std::span(tokens).first(1));
    EXPECT_EQ(countdown, before);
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

}  // namespace
}  // namespace tovrin::test
