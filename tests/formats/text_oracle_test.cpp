// Token ids against those of Hugging Face tokenizers and of sentencepiece, as tests/oracles/make_tokenizers.py
// recorded.
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
#include <pthread.h>

#include "base/file.h"
#include "base/json.h"
#include "formats/checkpoint.h"
#include "model_files.h"
#include "text/tokenizer/stream_decoder.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin::test {
namespace {

Json read_data(const std::string& name) { return parse_json(read_file(data_path("tokenizers/" + name), 1 << 20)); }

std::shared_ptr<const Tokenizer> open_json(const Json& test_case) {
  Json document = read_data(test_case["base"].get<std::string>() + ".json");
  document.merge_patch(test_case);  // The case's own keys, such as "ids", mean nothing to the reader.
  const TemporaryFolder folder;
  return open_text_assets(folder.write("tokenizer.json", document.dump())).tokenizer;
}

std::shared_ptr<const Tokenizer> open_byte_level_gguf(const std::string& pre) {
  const Json base = read_data("byte_level.json");
  std::vector<GgufValue> tokens(base["model"]["vocab"].size());
  for (const auto& entry : base["model"]["vocab"].items()) tokens[entry.value()] = entry.key().c_str();
  std::vector<GgufValue> types(tokens.size(), 1);
  for (const Json& added : base["added_tokens"]) types[added["id"]] = 3;
  std::vector<GgufValue> merges;
  for (const Json& merge : base["model"]["merges"]) merges.emplace_back(merge.get<std::string>().c_str());
  const GgufBytes file{{{"tokenizer.ggml.model", "gpt2"},
                        {"tokenizer.ggml.pre", pre.c_str()},
                        {"tokenizer.ggml.tokens", GgufValue::array(tokens)},
                        {"tokenizer.ggml.token_type", GgufValue::array(types)},
                        {"tokenizer.ggml.merges", GgufValue::array(merges)}}};
  const TemporaryFolder folder;
  return open_text_assets(folder.write("vocabulary.gguf", file.str())).tokenizer;
}

std::string bytes_of(const Tokenizer& tokenizer, const std::vector<Token>& tokens) {
  std::string bytes;
  for (const Token token : tokens) bytes += tokenizer.piece(token);
  return bytes;
}

class TokenIds : public testing::Test {
 protected:
  void expect_ids(const Tokenizer& tokenizer, const Json& expected, Tokenizer::Options options) const {
    ASSERT_EQ(expected.size(), data_["texts"].size());
    for (size_t i = 0; i < expected.size(); ++i) {
      const auto text = data_["texts"][i].get<std::string>();
      EXPECT_EQ(fmt::format("{}", fmt::join(tokenizer.encode(text, options), " ")), expected[i].get<std::string>())
          << text;
    }
  }

  const Json data_ = read_data("cases.json");
};

TEST_F(TokenIds, FromTokenizerJsonEqualHuggingFaces) {
  ASSERT_FALSE(data_["cases"].empty());
  for (const auto& entry : data_["cases"].items()) {
    SCOPED_TRACE(entry.key());
    expect_ids(*open_json(entry.value()), entry.value()["ids"], {.parse_control = true});
  }
}

TEST_F(TokenIds, FromByteLevelGgufEqualHuggingFaces) {
  for (const Json& test_case : data_["cases"]) {
    for (const Json& pre : test_case.value("gguf_pre", Json::array())) {
      SCOPED_TRACE(pre.dump());
      expect_ids(*open_byte_level_gguf(pre), test_case["ids"], {.parse_control = true});
    }
  }
}

TEST_F(TokenIds, FromScoresEqualSentencePieces) {
  expect_ids(*open_text_assets(data_path("tokenizers/sentencepiece.gguf")).tokenizer, data_["sentencepiece"], {});
}

TEST_F(TokenIds, DecodeToTheirText) {
  for (const char* name : {"gpt2", "llama3", "llama2"}) {
    const auto tokenizer = open_json(data_["cases"][name]);
    for (const Json& entry : data_["texts"]) {
      const auto text = entry.get<std::string>();
      if (text.find("▁") != std::string::npos) continue;  // SentencePiece cannot tell it from a space
      StreamDecoder decoder(*tokenizer, true);
      std::string decoded;
      for (const Token token : tokenizer->encode(text, {})) decoded += decoder.push(token);
      EXPECT_EQ(decoded + decoder.flush(), text) << name;
    }
  }
}

// Runs `work` on a stack of 256 KiB, a quarter of what phones give a thread.
template <typename Work>
void on_small_stack(Work work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, 256 << 10), 0);
  const auto run = [](void* argument) -> void* {
    (*static_cast<Work*>(argument))();
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST_F(TokenIds, OfLongRunsNeedLittleStack) {
  const auto tokenizers = {open_byte_level_gguf("qwen2"), open_byte_level_gguf("gpt-4o"),
                           open_byte_level_gguf("deepseek-llm"), open_json(data_["cases"]["gemma3"])};
  for (const auto& tokenizer : tokenizers) {
    for (const char repeated : {'l', ' ', '\n'}) {
      const std::string text = std::string(131072, repeated) + "x";
      on_small_stack([&] { EXPECT_TRUE(bytes_of(*tokenizer, tokenizer->encode(text, {})) == text) << int{repeated}; });
    }
  }
}

}  // namespace
}  // namespace tovrin::test
