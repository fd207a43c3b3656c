// The input is a vocabulary, as a GGUF file or a tokenizer.json; tests/data/tokenizers holds seeds. Its last bytes are
// also a text, for that tokenizer and for two sound ones.
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <string_view>

#include "base/error.h"
#include "formats/checkpoint.h"
#include "text/tokenizer/stream_decoder.h"
#include "text/tokenizer/tokenizer.h"
#include "text/tokenizer/unicode.h"

namespace tovrin::test {
namespace {

namespace fs = std::filesystem;

std::shared_ptr<const Tokenizer> open_tokenizer(std::string_view bytes) {
  const fs::path folder = fs::temp_directory_path() / fmt::format("tovrin-fuzz-{}", std::random_device()());
  fs::create_directory(folder);
  const auto remove = [](const fs::path* path) { fs::remove_all(*path); };
  const std::unique_ptr<const fs::path, decltype(remove)> remover(&folder);
  std::ofstream(folder / (bytes.starts_with("GGUF") ? "vocabulary.gguf" : "tokenizer.json"), std::ios::binary) << bytes;
  return open_text_assets(folder).tokenizer;
}

void encode_and_decode(const Tokenizer& tokenizer, std::string_view text) {
  StreamDecoder decoder(tokenizer, true);
  for (const Token token : tokenizer.encode(text, {.parse_control = true})) {
    TOVRIN_ASSERT(token >= 0 && static_cast<size_t>(token) < tokenizer.size());
    const std::string decoded = decoder.push(token);
    TOVRIN_ASSERT(valid_prefix_bytes(decoded) == decoded.size());
  }
}

void check_content_stays_text(const Tokenizer& tokenizer, std::string_view text) {
  const std::vector<Token> tokens = tokenizer.encode(PromptText{std::string(text), {{0, text.size()}}});
  for (size_t i = 1; i < tokens.size(); ++i) TOVRIN_ASSERT(!tokenizer.is_control(tokens[i]));  // after any BOS
}

void fuzz(std::string_view input) {
  const std::string_view text = input.substr(input.size() - std::min<size_t>(input.size(), 200));
  static const auto kSound = {open_text_assets(TOVRIN_TEST_DATA "/tokenizers/sentencepiece.gguf").tokenizer,
                              open_text_assets(TOVRIN_TEST_DATA "/models/qwen3").tokenizer};
  for (const auto& tokenizer : kSound) {
    encode_and_decode(*tokenizer, text);
    check_content_stays_text(*tokenizer, text);
  }

  try {
    const std::shared_ptr<const Tokenizer> tokenizer = open_tokenizer(input);
    encode_and_decode(*tokenizer, text);
    encode_and_decode(*tokenizer, " <s>It's  12\n\ncafe\u0301 世界\xFF");
  } catch (const Error&) {
    return;
  }
}

}  // namespace
}  // namespace tovrin::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tovrin::test::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
