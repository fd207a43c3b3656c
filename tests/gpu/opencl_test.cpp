// The operations that OpenCL's vendors spell differently.
#include "gpu/devices.h"
#include "plan/kernel_check.h"

namespace tovrin::test {
namespace {

using opencl::Abilities;
using opencl::choose_dialect;

// From clinfo's report in github.com/CodeLinaro/llama.cpp/pull/17.
TEST(OpenClDialect, AnAdrenoGetsEveryTier) {
  const opencl::Dialect dialect =
      choose_dialect({.kind = GpuKind::kIntegrated,
                      .version = 30,
                      .extensions = {"cl_khr_fp16", "cl_khr_integer_dot_product", "cl_khr_subgroups",
                                     "cl_qcom_dot_product8", "cl_qcom_reqd_sub_group_size", "cl_qcom_subgroup_shuffle"},
                      .has_large_images = true});
  EXPECT_EQ(dialect.features, kSubgroups | kIntegerDot | kHalfArithmetic | kImages);
  EXPECT_EQ(dialect.dot, "QUALCOMM_DOT");
  EXPECT_EQ(dialect.shuffle, "QUALCOMM_SHUFFLE");
}

TEST(OpenClDialect, ARealGpuGetsNothingThatIsEmulatedOrOfUnknownWidth) {
  const opencl::Dialect dialect =
      choose_dialect({.kind = GpuKind::kDiscrete,
                      .version = 20,
                      .extensions = {"cl_khr_integer_dot_product", "cl_khr_subgroup_shuffle"},
                      .has_large_images = true});
  EXPECT_EQ(dialect.features, 0);
  EXPECT_EQ(dialect.language, "CL1.2");
}

TEST(OpenClDialect, ADesktopGpuPrefersIntegerDotsToHalves) {
  Abilities device{.kind = GpuKind::kDiscrete, .version = 30, .extensions = {"cl_khr_fp16"}};
  EXPECT_EQ(choose_dialect(device).features, kHalfArithmetic);
  device.has_fast_khronos_dot = true;
  EXPECT_EQ(choose_dialect(device).features, kIntegerDot);
}

// The vendor's function, written out in the arithmetic that its extension defines.
struct Spelling {
  const char* extension;
  const char* definition;
  const char* kernel;
};

constexpr const char* kFourProducts = R"(
  int stand_in_dot(int4 a, int4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
)";

class VendorSpelling : public testing::TestWithParam<Spelling> {};

TEST_P(VendorSpelling, MatchesTheReference) {
  if (!tests_opencl()) GTEST_SKIP();
  const Spelling& spelling = GetParam();
  const bool shuffles = std::string_view(spelling.kernel).starts_with("subgroup");
  const gpu::Adapter real = test_adapter();
  if (real.profile.gpu->kind != GpuKind::kSoftware || (shuffles && real.widest_subgroup < 32)) GTEST_SKIP();
  const auto edit = [&](Abilities& device) { device.extensions = {spelling.extension}; };
  const auto backend =
      open_gpu(test_adapter(opencl::driver({edit, std::string(kFourProducts) + spelling.definition + '\n'})));

  std::mt19937 random(1);
  for (const WeightFormat format : {WeightFormat::Q8_0, WeightFormat::Q2_K}) {
    const std::string name = fmt::format(fmt::runtime(spelling.kernel), format_info(format).name);
    const auto kernel = std::ranges::find(backend->kernels(), name, &Kernel::name);
    ASSERT_NE(kernel, backend->kernels().end());
    ASSERT_EQ(kernel->needs & ~backend->profile().features, 0);
    EXPECT_EQ(find_fault(*backend, *kernel, {.matrix = random_tensor(random, "matrix", format, 40, 256, 0.1F)}), "");
  }
}

INSTANTIATE_TEST_SUITE_P(
    OpenCl, VendorSpelling,
    testing::Values(
        Spelling{"cl_qcom_dot_product8",
                 "#define qcom_dot8_acc(a, b, c) ((c) + stand_in_dot(convert_int4(as_char4((uint)(a))), "
                 "convert_int4(as_uchar4((uint)(b)))))",
                 "int-dot linear {} few"},
        Spelling{"cl_arm_integer_dot_product_int8",
                 "#undef arm_dot\n#define arm_dot(a, b) stand_in_dot(convert_int4(a), convert_int4(b))",
                 "int-dot linear {} few"},
        Spelling{
            "cl_arm_integer_dot_product_accumulate_int8",
            "#undef arm_dot_acc\n#define arm_dot_acc(a, b, c) ((c) + stand_in_dot(convert_int4(a), convert_int4(b)))",
            "int-dot linear {} few"},
        Spelling{
            "cl_qcom_subgroup_shuffle",
            "#define qcom_sub_group_shuffle_xor(x, distance, width, otherwise) sub_group_shuffle_xor(x, distance)\n"
            "#define PINS_SUBGROUPS",
            "subgroup route"},
        Spelling{"cl_intel_subgroups", "", "subgroup route"}),
    [](const auto& spelling) { return spelling.param.extension; });

}  // namespace
}  // namespace tovrin::test
