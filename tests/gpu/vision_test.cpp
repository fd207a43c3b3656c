#include "engine/vision.h"

#include "gpu/devices.h"

namespace tovrin::test {
namespace {

TEST(GpuModel, GemmaSeesImages) {
  const Checkpoint checkpoint = seeing_model();
  const auto reference = load(checkpoint, {.device = "reference"});
  const Logits expected = all_logits(reference, chat_with_images(*reference->images()).tokens);
  Notes notes;
  const auto model = load_on(trusted(open_gpu(test_adapter())), checkpoint, notes, {.context = 256, .batch = 256});
  const Prompt prompt = chat_with_images(*model->images());
  EXPECT_LT(relative_error(all_logits(model, prompt.tokens), expected), kFloatModelError);
  EXPECT_LT(embedding_error(prompt.images), kFloatModelError);
}

}  // namespace
}  // namespace tovrin::test
