// Each row of the kernel table against the reference.
#include "base/arithmetic.h"
#include "base/environment.h"
#include "gpu/devices.h"
#include "plan/kernel_check.h"

namespace tovrin::test {
namespace {

std::vector<Kernel> all_rows() { return gpu::make_kernel_table().rows; }

class KernelRow : public testing::TestWithParam<Kernel> {
 protected:
  static void SetUpTestSuite() { backend = open_gpu(test_adapter()); }
  static void TearDownTestSuite() { backend.reset(); }

  static inline std::unique_ptr<Backend> backend;
};

TEST_P(KernelRow, MatchesTheReference) {
  const Kernel& kernel = GetParam();
  if ((kernel.needs & ~backend->profile().features) != 0) GTEST_SKIP() << "the device lacks a feature";
  std::mt19937 random(static_cast<unsigned>(kernel.id));
  const FormatInfo& format = format_info(kernel.format.value_or(WeightFormat::F32));
  const size_t columns =
      format.is_float() ? 301 : round_up(format.block_weights == 64 ? 300 : 352, format.block_weights);
  const ProbeShape shape{.matrix = random_tensor(random, "matrix", format.format, 211, columns, 0.1F)};
  EXPECT_EQ(find_fault(*backend, kernel, shape), "");
}

INSTANTIATE_TEST_SUITE_P(Table, KernelRow, testing::ValuesIn(all_rows()), [](const auto& row) {
  std::string name = row.param.name;
  std::ranges::replace_if(name, [](char c) { return c == ' ' || c == '-'; }, '_');
  return name;
});

// ./dev names the width that it has asked lavapipe for.
TEST(Device, HasTheSubgroupsThatWereAskedFor) {
  const std::string bits = first_variable({"LP_NATIVE_VECTOR_WIDTH"});
  if (bits.empty()) GTEST_SKIP();
  EXPECT_EQ(test_adapter().profile.gpu->subgroup, std::stoul(bits) / 32);
}

}  // namespace
}  // namespace tovrin::test
