// Uses only what an application has.
#include <gmock/gmock.h>
#include <tovrin/tovrin.hpp>

#include <algorithm>
#include <fstream>
#include <future>
#include <span>

namespace {

using testing::HasSubstr;
using tovrin::make;

constexpr const char* kSeeded = R"({"seed": 1, "max_tokens": 30, "ignore_eos": true})";
constexpr const char* kEndless = R"({"ignore_eos": true})";

std::string model_path(const std::string& name) { return TOVRIN_TEST_DATA "/models/" + name; }

tovrin::Model small_model(const char* name = "qwen3", size_t context = 0, size_t replies = 0) {
  auto options = make<tovrin_model_options>();
  options.device = "cpu";
  options.threads = 1;
  options.context = context;
  options.replies = replies;
  return tovrin::Model(model_path(name), options);
}

template <typename Work>
std::pair<tovrin_status, std::string> failure_of(Work work) {
  try {
    work();
  } catch (const tovrin::Error& error) {
    return {error.status, error.what()};
  }
  return {TOVRIN_OK, ""};
}

TEST(Api, ImagesGoWithTheLastMessage) {
  const tovrin::Model model(TOVRIN_TEST_DATA "/vision/gguf");
  std::ifstream stream(TOVRIN_TEST_DATA "/vision/wide.png", std::ios::binary);
  const std::string file(std::istreambuf_iterator<char>(stream), {});
  const auto prompt_tokens = [&](const std::vector<tovrin_image>& images) {
    tovrin::Reply reply = model.chat({{"user", "the sea"}}, kSeeded, images);
    reply.text();
    return reply.last().prompt_tokens;
  };
  const tovrin_image image{file.data(), file.size()};
  EXPECT_EQ(prompt_tokens({image, image}) - prompt_tokens({}), 2 * (81 + 6));  // with two markers and four line feeds
  EXPECT_THAT(failure_of([&] { prompt_tokens({{file.data(), 99}}); }).second, HasSubstr("PNG"));
  EXPECT_THAT(failure_of([&] { prompt_tokens({{nullptr, 99}}); }).second, HasSubstr("null"));
}

TEST(Api, LogitsAreThoseOfTransformers) {
  std::ifstream list(model_path("tokens.txt"));
  std::vector<int32_t> tokens;
  for (int32_t token = 0; list >> token; list.ignore()) tokens.push_back(token);
  const tovrin::Model model = small_model("qwen35");
  const std::vector<float> logits = model.logits(tokens, tokens.size());

  std::vector<float> every_fourth;  // which is what the file holds
  for (size_t i = 0; i < logits.size(); ++i) {
    if (i / model.info().vocabulary % 4 == 3) every_fourth.push_back(logits[i]);
  }
  std::vector<float> expected(every_fourth.size());
  const auto bytes = static_cast<std::streamsize>(expected.size() * sizeof(float));
  std::ifstream file(model_path("qwen35.fp16kv.npy"), std::ios::binary);
  ASSERT_TRUE(file.seekg(-bytes, std::ios::end).read(reinterpret_cast<char*>(expected.data()), bytes));
  EXPECT_THAT(every_fourth, testing::Pointwise(testing::FloatNear(0.01F), expected));
  EXPECT_TRUE(std::ranges::equal(model.logits(tokens, 2), std::span(logits).last(2 * model.info().vocabulary)));
}

TEST(Api, TextSurvivesItsTokens) {
  const tovrin::Model model = small_model();
  const std::string text("\xF0\x9F\x98\x80\xF0\x9F\x98\x80\xF0\x9F\x98\x80\0 \xC3\xA9<|im_end|>", 26);
  EXPECT_EQ(model.detokenize(model.tokenize(text)), text);
  EXPECT_EQ(model.tokenize("<|im_end|>", TOVRIN_TOKENIZE_SPECIAL).size(), 1U);
  EXPECT_TRUE(model.tokenize({}).empty());
}

TEST(Api, ThreadsShareAModelAndGetWhatTheyWouldAlone) {
  const tovrin::Model model = small_model("qwen35moe", 0, 3);
  const auto work = [&](int i) {
    const std::string text = model.chat({{"user", std::to_string(i).c_str()}}, kSeeded).text();
    return std::pair(text, model.logits({i, i + 1}));
  };
  std::vector<std::future<decltype(work(0))>> results(6);
  for (int i = 0; i < 6; ++i) results[i] = std::async(std::launch::async, work, i);
  for (int i = 0; i < 6; ++i) EXPECT_EQ(results[i].get(), work(i));
}

TEST(Api, AReplyOutlivesItsModelAndCanBeCancelledWhileItIsRead) {
  tovrin::Reply reply = small_model("qwen3", 200'000).complete("a", kEndless);
  ASSERT_TRUE(reply.next());
  auto reader = std::async(std::launch::async, [&] { return reply.text(); });
  reply.cancel();
  reader.get();
  EXPECT_FALSE(reply.next());
  EXPECT_EQ(reply.last().finish, TOVRIN_FINISH_CANCELLED);
  small_model("qwen3", 200'000).complete("a", kEndless);  // Both go while it runs.
}

TEST(Api, WaitsCanTimeOutOrBeCancelled) {
  const tovrin::Model model = small_model("qwen3", 200'000);
  tovrin::Reply first = model.complete("a", kEndless);
  ASSERT_TRUE(first.next());
  tovrin::Reply second = model.complete("b", kSeeded);
  auto event = make<tovrin_event>();
  EXPECT_EQ(tovrin_reply_next(second.handle(), 5, &event), TOVRIN_OK);
  EXPECT_EQ(event.kind, TOVRIN_EVENT_NONE);

  const auto at_third_call = [](void* calls, const char*, uint64_t, uint64_t) {
    return ++*static_cast<int*>(calls) / 3;
  };
  int calls = 0;
  const int32_t token = 1;
  std::vector<float> logits(model.info().vocabulary);
  EXPECT_EQ(tovrin_logits(model.handle(), &token, 1, 1, logits.data(), at_third_call, &calls), TOVRIN_CANCELLED);
  first.cancel();
  second.text();
  EXPECT_EQ(std::tuple(second.last().finish, second.last().prompt_tokens, second.last().reply_tokens),
            std::tuple(TOVRIN_FINISH_LENGTH, 1U, 30U));
}

TEST(Api, OpeningReportsNotesAndCanBeCancelled) {
  std::string notes;
  auto options = make<tovrin_model_options>();
  options.context = 100'000;
  options.user = &notes;
  options.note = [](void* all, const char* message) { *static_cast<std::string*>(all) += message; };
  options.chat_template = "{{ raise_exception('mine') }}";
  const tovrin::Model model(model_path("qwen3"), options);
  EXPECT_THAT(failure_of([&] { model.chat({{"user", "Hi"}}); }).second, HasSubstr("mine"));
  EXPECT_THAT(notes, HasSubstr("trained on 512"));
  options.progress = [](void*, const char*, uint64_t, uint64_t) { return 1; };
  EXPECT_EQ(failure_of([&] { return tovrin::Model(model_path("qwen3"), options); }).first, TOVRIN_CANCELLED);
}

TEST(Api, MistakesAreNamed) {
  const tovrin::Model model = small_model();
  const auto message = [](auto work) { return failure_of(work).second; };
  EXPECT_THAT(message([] { return tovrin::Model("./missing.gguf"); }), HasSubstr("missing.gguf"));
  EXPECT_THAT(message([&] { model.chat({{"user", "\xFF"}}); }), HasSubstr("not UTF-8"));
  EXPECT_THAT(message([&] { model.chat({{nullptr, "a"}}); }), HasSubstr("`role` is null"));
  EXPECT_THAT(message([&] { model.chat({}); }), HasSubstr("no messages"));
  EXPECT_THAT(message([&] { model.complete("a", "[]"); }), HasSubstr("JSON object"));
  EXPECT_THAT(message([&] { model.complete("a", R"({"top_p": 2})"); }), HasSubstr("top-p"));
  EXPECT_THAT(message([&] { model.logits({-1}); }), HasSubstr("outside"));
  EXPECT_THAT(message([&] { model.logits({1}, 2); }), HasSubstr("`rows`"));
  EXPECT_THAT(message([&] { model.detokenize({-1}); }), HasSubstr("outside"));
  EXPECT_EQ(failure_of([&] { model.complete(std::string(2000, '\1')); }).first, TOVRIN_PROMPT_TOO_LONG);
  EXPECT_EQ(tovrin_chat(nullptr, nullptr, 0, nullptr, nullptr), TOVRIN_ERROR);
  EXPECT_FALSE(model.complete("a", kSeeded).text().empty());
}

TEST(Api, StructsMayBeOlderOrNewer) {
  const tovrin::Model model = small_model();
  tovrin_model_info older{.size = offsetof(tovrin_model_info, context), .context = 7};
  EXPECT_EQ(tovrin_model_get_info(model.handle(), &older), TOVRIN_OK);
  EXPECT_EQ(std::pair(std::string(older.architecture), older.context), std::pair(std::string("qwen3"), size_t{7}));

  struct {
    tovrin_model_options options{};
    size_t later = 0;
  } newer;
  const auto open = [&] {
    return failure_of([&] { return tovrin::Model(model_path("qwen3"), newer.options); }).second;
  };
  EXPECT_THAT(open(), HasSubstr("options->size"));
  newer.options.size = sizeof newer;
  EXPECT_EQ(open(), "");
  newer.later = 1;
  EXPECT_THAT(open(), HasSubstr("does not have"));
}

TEST(Api, TheCpuIsTheFirstDevice) {
  std::vector<std::string> ids;
  const auto add = [](void* list, const tovrin_device* device) {
    static_cast<std::vector<std::string>*>(list)->emplace_back(device->id);
  };
  EXPECT_EQ(tovrin_list_devices(add, &ids), TOVRIN_OK);
  EXPECT_EQ(ids.at(0), "cpu");
}

}  // namespace
