// Every OpenCL kernel in Oclgrind's interpreter, which logs accesses out of bounds, races and uninitialised values.
#include <map>

#include "base/file.h"
#include "gpu/devices.h"

namespace tovrin::test {
namespace {

// Oclgrind 21.10 loses track of a buffer when the host writes a part of it, or when it takes a freed one's place.
class WholeWrites final : public WrappedDevice {
 public:
  using WrappedDevice::WrappedDevice;

  std::unique_ptr<gpu::Buffer> allocate(uint64_t bytes, gpu::Memory memory) override {
    std::unique_ptr<gpu::Buffer> buffer = real->allocate(bytes, memory);
    sizes_[buffer.get()] = bytes;
    return buffer;
  }
  void send(const gpu::Buffer& buffer, uint64_t /*bytes*/) override { real->send(buffer, sizes_.at(&buffer)); }
  void copy(const gpu::Buffer& from, const gpu::Buffer& to, uint64_t at, uint64_t bytes) override {
    const uint64_t size = sizes_.at(&to);
    const gpu::Buffer& whole = *spent_.emplace_back(real->allocate(size, gpu::Memory::kHost));
    real->fetch(to, 0, whole, size);
    std::copy_n(from.mapped(), bytes, whole.mapped() + at);
    real->copy(whole, to, 0, size);
  }

 private:
  std::map<const gpu::Buffer*, uint64_t> sizes_;
  std::vector<std::unique_ptr<gpu::Buffer>> spent_;
};

class Oclgrind : public testing::Test {
 protected:
  void SetUp() override {
    if (log_.empty()) GTEST_SKIP();
  }

  // Runs a prompt, a few tokens and one, and returns what was logged.
  std::string complaints(const ModelShape& shape, double tolerance, ModelOptions options = {},
                         const std::string& preamble = "") {
    gpu::Adapter adapter = test_adapter(opencl::driver({.preamble = preamble}));
    adapter.open = [open = adapter.open](const DeviceProfile& profile, std::span<const std::byte> pipelines) {
      return std::make_shared<WholeWrites>(open(profile, pipelines));
    };
    DeviceProfile profile = adapter.profile;
    profile.threads = 1;  // Its compiler is not safe for more.
    auto backend = std::make_unique<gpu::GpuBackend>(std::make_unique<gpu::OpenDevice>(adapter, profile, "", Notify()));

    const Checkpoint checkpoint = random_checkpoint(shape);
    const std::vector<Token> tokens = random_tokens(12, shape.vocabulary);
    options.context = 64;
    options.batch = 9;
    Notes notes;
    const auto model = load_on(trusted(std::move(backend)), checkpoint, notes, options);
    const Logits logits = logits_in_steps(model, tokens, std::array<size_t, 3>{9, 2, 1});
    EXPECT_LT(relative_error(logits, reference_logits(checkpoint, tokens, options)), tolerance);
    const std::string log = read_file(log_, 1 << 20);
    return log.substr(std::exchange(seen_bytes, log.size()));
  }

 private:
  static inline size_t seen_bytes = 0;
  std::string log_ = first_variable({"OCLGRIND_LOG"});
};

TEST_F(Oclgrind, FindsNothingInGemma) {
  EXPECT_EQ(complaints({.layers = 1, .heads = 2, .kv_heads = 1, .window = 8}, kFloatModelError), "");
}

TEST_F(Oclgrind, FindsNothingInAnEightBitCache) {
  EXPECT_EQ(complaints({.architecture = "llama", .layers = 1, .heads = 2, .kv_heads = 1, .head_dim = 42}, 0.01,
                       {.key_format = WeightFormat::Q8_0, .value_format = WeightFormat::Q8_0}),
            "");
}

TEST_F(Oclgrind, FindsNothingInQuantisedProducts) {
  EXPECT_EQ(complaints({"llama", WeightFormat::IQ4_NL, 1, 32, 64, 2, 1, 16}, kRoundedModelError), "");
}

TEST_F(Oclgrind, FindsNothingInAHybrid) {
  ModelShape shape = hybrid_shape();
  shape.layers = 2;
  shape.experts.count = 4;
  shape.experts.used = 2;
  EXPECT_EQ(complaints(shape, kFloatModelError), "");
}

// Without its fence, a barrier still orders the interpreter's threads, so the logits stay right.
TEST_F(Oclgrind, FindsARaceThatWasPlanted) {
  EXPECT_THAT(complaints({.architecture = "llama", .layers = 1, .heads = 2, .kv_heads = 1}, kFloatModelError, {},
                         "#define barrier(fence) barrier(CLK_GLOBAL_MEM_FENCE)\n"),
              testing::HasSubstr("data race"));
}

}  // namespace
}  // namespace tovrin::test
