#include "engine/image_encoding.h"

#include "base/string_utils.h"
#include "engine/session.h"

namespace tovrin {

uint64_t image_encoder_bytes(const Checkpoint& encoder) {
  const ModelSettings& s = encoder.settings;
  uint64_t bytes = s.vision.patches() * (4 * s.feed_forward_width + 8 * s.width) * sizeof(float);
  for (const auto& [name, tensor] : encoder.tensors) bytes += tensor.bytes();
  return bytes;
}

std::shared_ptr<Model> load_image_encoder(const Checkpoint& encoder, const Plan& target, ModelOptions options,
                                          const Progress& progress) {
  const Plan& neighbour = target.relay && target.relay_reads_prompts ? *target.relay : target;
  const std::string& backend = neighbour.device.backend;
  const VisionSettings& vision = encoder.settings.vision;
  ModelOptions own{.device = options.device.starts_with(backend) ? options.device : backend,
                   .cpu_isa = options.cpu_isa,
                   .threads = options.threads,
                   .context = vision.patches(),
                   .batch = vision.patches(),
                   .outputs = vision.tokens(),
                   .snapshots = 1,
                   .device_profile = options.device_profile};
  if (options.memory_bytes) own.memory_bytes = neighbour.spare_bytes();
  if (options.notify) {
    own.notify = [notify = std::move(options.notify)](std::string_view message) {
      notify(fmt::format("the image encoder: {}", message));
    };
  }
  PlannedModel planned(encoder, own);
  if (const Plan& plan = planned.plan; !plan.fits()) {
    fail("the image encoder needs {} of memory, but {} is left. Close other programs, or use a smaller -c",
         format_bytes(plan.memory.total_bytes()), format_bytes(plan.device.memory_bytes));
  }
  return std::make_shared<Model>(std::move(planned), progress);
}

// The rows are the first patch of every pool, then the second, and so on, which is the order that ops::Pool joins.
std::vector<float> encode_image(const std::shared_ptr<Model>& encoder, const VisionSettings& vision,
                                const Picture& picture, const Progress& progress) {
  const size_t side = vision.patch_side;
  const size_t patches_across = vision.image_side / side;
  const size_t pools_across = patches_across / vision.pool_side;
  std::vector<Token> places(vision.patches());
  std::vector<float> pixels(vision.patches() * vision.patch_values());
  float* next = pixels.data();
  for (size_t row = 0; row < places.size(); ++row) {
    const size_t pool = row % vision.tokens();
    const size_t member = row / vision.tokens();
    const size_t down = pool / pools_across * vision.pool_side + member / vision.pool_side;
    const size_t across = pool % pools_across * vision.pool_side + member % vision.pool_side;
    places[row] = static_cast<Token>(down * patches_across + across);
    for (size_t colour = 0; colour < 3; ++colour) {
      const float factor = 1 / (255 * vision.deviation.at(colour));
      const float offset = vision.mean.at(colour) / vision.deviation.at(colour);
      for (size_t y = down * side; y < (down + 1) * side; ++y) {
        const uint8_t* line = &picture.rgb[3 * (y * picture.width + across * side) + colour];
        for (size_t x = 0; x < side; ++x) *next++ = static_cast<float>(line[3 * x]) * factor - offset;
      }
    }
  }
  Session session(encoder);
  const Chunk chunk{&session, places, vision.tokens(), {}, pixels};
  const std::span<const float> rows = encoder->step({&chunk, 1}, progress);
  return {rows.begin(), rows.end()};
}

}  // namespace tovrin
