#include "engine/vision.h"

#include "engine/scheduler.h"

namespace tovrin::test {
namespace {

using testing::HasSubstr;

// An fp16 cache rounds by up to 2^-11.
TEST(Vision, EmbeddingsAreThoseOfTransformers) {
  for (const char* name : {"folder", "gguf"}) {
    for (const char* device : {"reference", "cpu"}) {
      Model model(seeing_model(name), {.device = device});
      const Images images = chat_with_images(*model.images()).images;
      for (const auto& image : images) model.encode(*image);
      EXPECT_LT(embedding_error(images), 5e-4) << name << " on " << device;
    }
  }
}

// The exporter rounds the weights to 8 bits, and the CPU back end rounds their inputs too.
TEST(Vision, EmbeddingsOfVisualMnnAreThoseOfItsSourceInTransformers) {
  Checkpoint checkpoint = open_checkpoint(data_path("mnn/gemma3-3.6.1"));
  add_image_encoder(checkpoint, data_path("vision/mnn/visual.mnn"));
  for (const auto& [device, tolerance] : {std::pair("reference", 2.0 / 127), std::pair("cpu", 0.04)}) {
    Model model(checkpoint, {.device = device});
    const auto image = model.images()->take(vision_file("wide.png"));
    model.encode(*image);
    EXPECT_LT(embedding_error({image}, "mnn/embeddings.f32"), tolerance) << device;
  }
}

// Only its down projections have whole blocks, once they are widened from 23 columns.
TEST(Vision, AQuantisedEncoderStaysClose) {
  Checkpoint checkpoint = seeing_model();
  EXPECT_EQ(quantize_image_encoder(checkpoint), 2);
  Model model(checkpoint, {});
  const Images images = chat_with_images(*model.images()).images;
  for (const auto& image : images) model.encode(*image);
  EXPECT_LT(embedding_error(images), 1.0 / 127);
}

TEST(Vision, BitsDependNeitherOnTheBatchNorOnWhereAnImageIsResumed) {
  const auto whole = load(seeing_model());
  const Logits expected = copy(Session(whole).feed(chat_with_images(*whole->images()).tokens));
  for (const size_t batch : {1, 100}) {
    Session session(load(seeing_model(), {.batch = batch}));
    const Prompt prompt = chat_with_images(*session.model().images());
    EXPECT_TRUE(same_bits(copy(session.feed(prompt.tokens)), expected));
    const size_t inside = prompt.tokens.size() - 40;
    ASSERT_TRUE(is_image(prompt.tokens[inside]) && session.rewind(inside) == inside);
    EXPECT_TRUE(same_bits(copy(session.feed(std::span(prompt.tokens).subspan(inside))), expected));
  }
}

TEST(Vision, AStepMayNotEndInsideAnImage) {
  Session session(load(seeing_model()));
  const Prompt prompt = chat_with_images(*session.model().images());
  EXPECT_THAT(error_of([&] { session.feed(std::span(prompt.tokens).first(30)); }), HasSubstr("must end in one step"));
}

TEST(Vision, AnImageIsKnownForAsLongAsASessionHoldsIt) {
  Session session(load(seeing_model()));
  ImageStore& store = *session.model().images();
  const auto show_others = [&] {
    for (size_t i = 1; i < 9; ++i) store.take(vision_file("wide.png") + std::string(i, ' '));
  };
  session.feed(chat_with_images(store).tokens);
  show_others();
  EXPECT_EQ(session.reusable(chat_with_images(store).tokens), session.tokens().size() - 1);
  EXPECT_FALSE(store.take(vision_file("tall.jpg"))->rows.empty());
  session.rewind(100);
  EXPECT_TRUE(store.take(vision_file("tall.jpg"))->rows.empty());
}

TEST(Vision, RepliesThatShareStepsAreThoseOfEachAlone) {
  const auto text = std::make_shared<const TextAssets>(open_text_assets(data_path("vision/folder")));
  const GenerationSettings settings{
      .sampler = {.temperature = 0, .repeat_penalty = 1.2F}, .max_tokens = 30, .ignore_end = true, .speculate = true};
  const auto model = std::make_shared<Model>(plan_for_many(seeing_model(), {.batch = 16, .sequences = 4}));
  const std::shared_ptr<ImageStore> store = model->images();
  const std::array seconds{"tall.jpg", "wide.png", "../images/alpha.webp", "tall.jpg", "../images/inks.jpg"};
  Scheduler scheduler(model, text);
  scheduler.submit(chat_with_images(*store, "../images/grey.jpg"), settings)->cancel();
  std::vector<std::shared_ptr<Job>> jobs;
  jobs.reserve(seconds.size());
  for (const char* second : seconds) jobs.push_back(scheduler.submit(chat_with_images(*store, second), settings));
  for (size_t i = 0; i < jobs.size(); ++i) {
    Job::Update update;
    while (!update.reply) update = jobs[i]->wait(std::chrono::seconds(60));
    Session alone(load(seeing_model()));
    EXPECT_EQ(update.reply->text,
              generate(alone, *text, chat_with_images(*alone.model().images(), seconds.at(i)), settings).text);
  }
}

}  // namespace
}  // namespace tovrin::test
