#include "formats/checkpoint.h"
#include "model_files.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

void expect_sampler(const SamplerSettings& sampler, float temperature, size_t top_k, float top_p, float min_p,
                    float penalty) {
  EXPECT_EQ(std::tie(sampler.temperature, sampler.top_k, sampler.top_p, sampler.min_p, sampler.repeat_penalty),
            std::tie(temperature, top_k, top_p, min_p, penalty));
}

class FolderText : public testing::Test {
 protected:
  FolderText() { write_tokenizer(""); }

  // `keys` come last, and so replace those before them.
  void write_tokenizer(const std::string& keys) const {
    folder_.write("tokenizer.json", R"({
      "added_tokens": [{"content": "<bos>", "special": true}, {"content": "<stop>", "special": true},
                       {"content": "<end_of_turn>", "special": true}, {"content": "</s>"}],
      "model": {"merges": ["a b"], "vocab": {"ab": 2, "a": 0, "b": 1, "\n": 3}})" +
                                        (keys.empty() ? "" : "," + keys) + "}");
  }

  TextAssets open() const { return open_text_assets(folder_.path()); }
  std::string error() const {
    return error_of([&] { open(); });
  }

  TemporaryFolder folder_;
};

TEST_F(FolderText, NeedsOnlyTokenizerJson) {
  const TextAssets assets = open();
  EXPECT_THAT(assets.tokenizer->encode("aba<stop>", {.parse_control = true}), ElementsAre(2, 0, 5));
  EXPECT_THAT(assets.chat_templates, IsEmpty());
  EXPECT_THAT(assets.stop_tokens, ElementsAre(6));  // and not the HTML tag </s>
  expect_sampler(assets.sampler, 0.8F, 40, 0.95F, 0.05F, 1);
}

TEST_F(FolderText, StopsAtEveryEndTokenThatAnyFileNames) {
  folder_.write("tokenizer_config.json", R"({"eos_token": {"content": "<stop>"}})");
  folder_.write("config.json", R"({"eos_token_id": 1, "text_config": {"eos_token_id": [2, -1]}})");
  folder_.write("generation_config.json", R"({"eos_token_id": [3.0, 1, 99]})");
  const TextAssets assets = open();
  EXPECT_THAT(assets.stop_tokens, ElementsAre(1, 2, 3, 5, 6));
  EXPECT_THAT(assets.tokenizer->encode("ab\n", {}), ElementsAre(2, 3)) << "an end token that is text stays text";
}

TEST_F(FolderText, TakesBosFromThePostProcessorOrTheSettings) {
  folder_.write("tokenizer_config.json", R"({"bos_token": "<bos>"})");
  EXPECT_THAT(open().tokenizer->encode("a", {}), ElementsAre(0));
  folder_.write("tokenizer_config.json", R"({"bos_token": "<bos>", "add_bos_token": true})");
  EXPECT_THAT(open().tokenizer->encode("a", {}), ElementsAre(4, 0));

  folder_.write("tokenizer_config.json", "{}");
  write_tokenizer(R"("post_processor": {"type": "Sequence", "processors": [{"type": "ByteLevel"}, {
      "type": "TemplateProcessing", "special_tokens": {"<bos>": {"ids": [4]}, "<stop>": {"ids": [5]}},
      "single": [{"SpecialToken": {"id": "<bos>"}}, {"Sequence": {"id": "A"}}, {"SpecialToken": {"id": "<stop>"}}]}]})");
  EXPECT_THAT(open().tokenizer->encode("a", {}), ElementsAre(4, 0));
  EXPECT_THAT(open().special_tokens, ElementsAre(Pair("bos_token", "<bos>")));
}

TEST_F(FolderText, AddsTokensThatOnlyTheSettingsList) {
  folder_.write("tokenizer_config.json", R"({"added_tokens_decoder": {"10": {"content": "<c>"}, "9": {"content": "<b>"},
      "4": {"content": "<bos>", "special": true}, "8": {"content": "<a>"}}})");
  EXPECT_THAT(open().tokenizer->encode("<a><b><c><bos>", {.parse_control = true}), ElementsAre(8, 9, 10, 4));
}

TEST_F(FolderText, NamesSpecialTokensForTemplates) {
  folder_.write("special_tokens_map.json", R"({"pad_token": {"content": "a"}, "eos_token": "b"})");
  folder_.write("tokenizer_config.json", R"({"eos_token": "<stop>", "unk_token": null, "add_eos_token": false,
                                             "extra_special_tokens": {"boi_token": "ab"}})");
  EXPECT_THAT(open().special_tokens,
              ElementsAre(Pair("boi_token", "ab"), Pair("eos_token", "<stop>"), Pair("pad_token", "a")));
}

TEST_F(FolderText, FindsTemplatesWhereverTransformersSavesThem) {
  folder_.write("chat_template.json", R"({"chat_template": "processor's"})");
  EXPECT_THAT(open().chat_templates, ElementsAre(Pair("default", "processor's")));
  folder_.write("tokenizer_config.json", "\xEF\xBB\xBF{\r\n\"chat_template\": \"one\"\r\n}\r\n");
  EXPECT_THAT(open().chat_templates, ElementsAre(Pair("default", "one")));
  folder_.write("tokenizer_config.json",
                R"({"chat_template": [{"name": "default", "template": "d"}, {"name": "rag", "template": "r"}]})");
  EXPECT_THAT(open().chat_templates, ElementsAre(Pair("default", "d"), Pair("rag", "r")));
  folder_.write("chat_template.jinja", "\xEF\xBB\xBFin a file\n");
  folder_.write("additional_chat_templates/tool_use.jinja", "t");
  EXPECT_THAT(open().chat_templates,
              ElementsAre(Pair("default", "in a file\n"), Pair("rag", "r"), Pair("tool_use", "t")));
}

TEST_F(FolderText, TakesTheModelsGenerationSettings) {
  folder_.write("generation_config.json",
                R"({"temperature": 0.6, "top_k": -1, "top_p": null, "repetition_penalty": 1.1})");
  expect_sampler(open().sampler, 0.6F, 0, 0.95F, 0.05F, 1.1F);
  folder_.write("generation_config.json", R"({"do_sample": false, "temperature": 0.6, "top_p": 1, "min_p": 0})");
  expect_sampler(open().sampler, 0, 40, 1, 0, 1);
  folder_.write("generation_config.json", R"({"top_p": 95})");
  EXPECT_EQ(open().sampler.top_p, 95);  // for the user to override
  folder_.write("generation_config.json", R"({"temperature": "0.6"})");
  EXPECT_THAT(error(), HasSubstr("generation_config.json: temperature should be a number, but has the type string"));
}

TEST_F(FolderText, RefusesByNameWhatItCannotDo) {
  const auto split = [](const std::string& pattern) {
    return R"("pre_tokenizer": {"type": "Split", "pattern": {"Regex": ")" + pattern + "\"}}";
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("model": {"type": "Unigram", "vocab": [["a", 0.0]]})", R"(model.type is "Unigram")"},
      {R"("model": {"merges": [], "end_of_word_suffix": "</w>"})", R"(model.end_of_word_suffix is "</w>")"},
      {R"("normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}, {"type": "Precompiled"}]})",
       R"(normalizer.normalizers[1].type is "Precompiled")"},
      {R"("pre_tokenizer": {"type": "BertPreTokenizer"})", R"(pre_tokenizer.type is "BertPreTokenizer")"},
      {R"("pre_tokenizer": {"type": "Punctuation", "behavior": "Odd"})", R"(pre_tokenizer.behavior is "Odd")"},
      {R"("post_processor": {"type": "RobertaProcessing"})", R"(post_processor.type is "RobertaProcessing")"},
      {R"("decoder": {"type": "CTC"})", R"(decoder.type is "CTC")"},
      {split("[a&&b]"), R"("&&" is not supported)"},
      {split("(a"), R"(the pattern "(a": missing closing parenthesis)"},
  };
  for (const auto& [keys, message] : cases) {
    write_tokenizer(keys);
    EXPECT_THAT(error(), AllOf(HasSubstr("tokenizer.json: "), HasSubstr(message)));
  }
}

TEST_F(FolderText, NamesTheDamage) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "is empty"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "is a Git LFS pointer"},
      {R"({"model": {"vocab": {"a": 0, "b)", "not valid JSON"},
      {"[]", "expected a JSON object"},
      {std::string(200, '['), "nested deeper than 128"},
      {R"({"model": {"merges": [], "vocab": {"a": 0, "b": -1}}})", R"(the id of "b" in model.vocab)"},
      {R"({"model": {"merges": [], "vocab": {"a": 0, "b": 0}}})", R"(the id 0 to both "a" and "b")"},
      {R"({"model": {"merges": [], "vocab": {"a": 99999999999}}})", "the limit is 4000000 tokens"},
      {R"({"model": {"merges": [["a", "a"], ["a"]], "vocab": {"a": 0}}})", "model.merges[1] should be a pair"},
      {R"({"model": {"merges": ["a a"], "vocab": {"a": 0}}})", R"(model.merges[0] joins "a" and "a")"},
  };
  for (const auto& [bytes, message] : cases) {
    folder_.write("tokenizer.json", bytes);
    EXPECT_THAT(error(), AllOf(HasSubstr("tokenizer.json"), HasSubstr(message)));
  }
}

TEST_F(FolderText, SaysHowToGetTokenizerJson) {
  std::filesystem::remove(folder_.path() / "tokenizer.json");
  folder_.write("config.json", "{}");
  EXPECT_THAT(error(), HasSubstr("tokenizer.json is missing"));
  folder_.write("tokenizer.model", "");
  EXPECT_THAT(error(), AllOf(HasSubstr("has tokenizer.model but no tokenizer.json"), HasSubstr("save_pretrained")));
}

class GgufText : public testing::Test {
 protected:
  TextAssets open() const { return open_text_assets(folder_.write("model.gguf", file_.str())); }
  std::string error() const {
    return error_of([&] { open(); });
  }
  void set(const std::string& name, GgufValue value) { file_.keys["tokenizer.ggml." + name] = std::move(value); }

  TemporaryFolder folder_;
  GgufBytes file_{{
      {"tokenizer.ggml.model", "llama"},
      {"tokenizer.ggml.tokens",
       GgufValue::array({"<unk>", "<s>", "</s>", "▁", "a", "<|im_end|>", "<eot>", "  ", "aa"})},
      {"tokenizer.ggml.token_type", GgufValue::array({2, 3, 3, 1, 1, 1, 4, 4, 5})},
  }};
};

TEST_F(GgufText, HasSentencePiecesDefaults) {
  const TextAssets assets = open();
  EXPECT_THAT(assets.tokenizer->encode("aa??", {}), ElementsAre(1, 3, 4, 4, 0)) << "the unused token is never made";
  EXPECT_THAT(assets.special_tokens,
              ElementsAre(Pair("bos_token", "<s>"), Pair("eos_token", "</s>"), Pair("unk_token", "<unk>")));
  expect_sampler(assets.sampler, 0.8F, 40, 0.95F, 0.05F, 1);
}

TEST_F(GgufText, FindsGemmasRunsOfSpaces) {
  set("add_space_prefix", false);
  set("add_bos_token", false);
  const TextAssets assets = open();
  EXPECT_THAT(assets.tokenizer->encode("a   a ▁▁", {}), ElementsAre(4, 7, 3, 4, 3, 7));
  EXPECT_EQ(assets.tokenizer->piece(7), "  ");
}

TEST_F(GgufText, Gemma4AlwaysWantsBos) {
  set("model", "gemma4");
  set("merges", GgufValue::array({"▁ ▁"}));
  set("bos_token_id", 1);
  set("add_bos_token", false);
  EXPECT_EQ(open().tokenizer->encode("a", {}).front(), 1);
}

TEST_F(GgufText, MakesMistypedEndTokensControlTokens) {
  set("eot_token_id", 6);
  set("eom_token_id", -1);
  const TextAssets assets = open();
  EXPECT_THAT(assets.stop_tokens, ElementsAre(2, 5, 6));
  for (const Token token : assets.stop_tokens) EXPECT_TRUE(assets.tokenizer->is_control(token));
  EXPECT_THAT(assets.tokenizer->encode(PromptText{"<|im_end|>"}), ElementsAre(1, 5));
}

TEST_F(GgufText, ReadsTemplatesAndSamplerSettings) {
  file_.keys.insert({{"tokenizer.chat_template", "d"},
                     {"tokenizer.chat_template.tool_use", "t"},
                     {"tokenizer.chat_templates", GgufValue::array({"tool_use"})},
                     {"general.sampling.temp", 1.0},
                     {"general.sampling.top_k", 64},
                     {"general.sampling.penalty_repeat", 1.5}});
  const TextAssets assets = open();
  EXPECT_THAT(assets.chat_templates, ElementsAre(Pair("default", "d"), Pair("tool_use", "t")));
  expect_sampler(assets.sampler, 1, 64, 0.95F, 0.05F, 1.5F);
}

TEST_F(GgufText, NamesWhatIsWrong) {
  set("add_bos_token", true);
  set("bos_token_id", 9);
  EXPECT_THAT(error(), HasSubstr("bos_token_id names none of the 9 tokens"));
  set("scores", GgufValue::array({0.0}));
  EXPECT_THAT(error(), HasSubstr("model.gguf: tokenizer.ggml.scores has 1 entries for 9 tokens"));
  set("model", "gpt2");
  EXPECT_THAT(error(), HasSubstr("tokenizer.ggml.pre is missing"));
  set("pre", "novel");
  EXPECT_THAT(error(), HasSubstr(R"(tokenizer.ggml.pre is "novel", which)"));
  set("pre", "qwen2");
  set("merges", GgufValue::array({"aa"}));
  EXPECT_THAT(error(), HasSubstr(R"(tokenizer.ggml.merges holds "aa")"));
  set("model", "bert");
  EXPECT_THAT(error(), HasSubstr(R"(tokenizer.ggml.model is "bert", which)"));
  set("model", "none");
  EXPECT_THAT(error(), HasSubstr("has no tokenizer"));
}

}  // namespace
}  // namespace tovrin::test
