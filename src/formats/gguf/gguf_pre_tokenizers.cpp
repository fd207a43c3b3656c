// The names, and which of them share a pre-tokenizer, are llama.cpp's. The patterns are the publishers' own, from their
// tokenizer.json files; "default" has no publisher, and is as llama.cpp defines it.
#include "formats/gguf/gguf_pre_tokenizers.h"

#include <algorithm>
#include <initializer_list>

#include "formats/text_source.h"
#include "text/tokenizer/spec.h"

namespace tovrin {
namespace {

constexpr std::string_view kLlama3 =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*)"
    R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kQwen2 =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*)"
    R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kQwen35 =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*)"
    R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kSeedCoder =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}\r\n]+)"
    R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kTekken = R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
                                     R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
                                     R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kGpt4o =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kDeepSeekV3 =
    R"([!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*)"
    R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kDeepSeekCjk = R"([\u4E00-\u9FA5\u0800-\u4E00\uAC00-\uD7FF]+)";
constexpr std::string_view kDeepSeekPunctuation = R"(\s?[!-/:-~\uFF01-\uFF0F\uFF1A-\uFF5E\u2018-\u201F\u3000-\u3002]+)";

// Most letters that have a case, but no Unicode property gives exactly these.
constexpr std::string_view kDeepSeekLetters =
    R"(\s?[A-Za-z\u00B5\u00C0-\u00D6\u00D8-\u00F6\u00F8-\u01BA\u01BC-\u01BF\u01C4-\u0293\u0295-\u02AF\u0370-\u0373)"
    R"(\u0376\u0377\u037B-\u037D\u037F\u0386\u0388-\u038A\u038C\u038E-\u03A1\u03A3-\u03F5\u03F7-\u0481\u048A-\u052F)"
    R"(\u0531-\u0556\u10A0-\u10C5\u13A0-\u13F5\u13F8-\u13FD\u1C90-\u1CBA\u1CBD-\u1CBF\u1D00-\u1D2B\u1D6B-\u1D77)"
    R"(\u1D79-\u1D9A\u1E00-\u1F15\u1F18-\u1F1D\u1F20-\u1F45\u1F48-\u1F4D\u1F50-\u1F57\u1F59\u1F5B\u1F5D)"
    R"(\u1F5F-\u1F7D\u1F80-\u1FB4\u1FB6-\u1FBC\u1FBE\u1FC2-\u1FC4\u1FC6-\u1FCC\u1FD0-\u1FD3\u1FD6-\u1FDB)"
    R"(\u1FE0-\u1FEC\u1FF2-\u1FF4\u1FF6-\u1FFC\u2102\u2107\u210A-\u2113\u2115\u2119-\u211D\u2124\u2126\u2128)"
    R"(\u212A-\u212D\u212F-\u2134\u2139\u213C-\u213F\u2145-\u2149\u214E\u2183\u2184\u2C00-\u2C7B\u2C7E-\u2CE4)"
    R"(\u2CEB-\u2CEE\u2CF2\u2CF3\uA640-\uA66D\uA680-\uA69B\uA722-\uA76F\uA771-\uA787\uA78B-\uA78E\uAB70-\uABBF)"
    R"(\uFB00-\uFB06\uFB13-\uFB17\uFF21-\uFF3A\uFF41-\uFF5A\x{10400}-\x{1044F}\x{104B0}-\x{104D3})"
    R"(\x{104D8}-\x{104FB}\x{10C80}-\x{10CB2}\x{10CC0}-\x{10CF2}\x{118A0}-\x{118DF}\x{1E900}-\x{1E943}]+)";

}  // namespace

GgufPreTokenizer find_gguf_pre_tokenizer(std::string_view name) {
  const auto is = [&](std::initializer_list<std::string_view> names) { return std::ranges::count(names, name) > 0; };

  if (is({"llama-bpe", "llama3", "llama-v3", "falcon3", "falcon-h1", "pixtral", "midm-2.0", "lfm2"})) {
    return {.patterns = {kLlama3}, .ignore_merges = true, .adds_bos = true};
  }
  if (is({"smaug-bpe", "dbrx"})) return {.patterns = {kLlama3}};
  if (is({"qwen2", "deepseek-r1-qwen"})) return {.patterns = {kQwen2}, .nfc = true};
  if (is({"stablelm2", "megrez", "kormo"})) return {.patterns = {kQwen2}};
  if (is({"qwen35"})) return {.patterns = {kQwen35}, .nfc = true};
  if (is({"seed-coder"})) return {.patterns = {kSeedCoder}};
  if (is({"tekken"})) return {.patterns = {kTekken}, .ignore_merges = true, .adds_bos = true};
  if (is({"gpt-4o", "llama4"})) return {.patterns = {kGpt4o}, .ignore_merges = true};
  if (is({"gpt-2", "phi-2", "mellum", "a.x-4.0", "trillion", "granite-docling"})) return {.patterns = {kGpt2Pattern}};
  if (is({"mpt", "olmo"})) return {.patterns = {kGpt2Pattern}, .nfc = true};
  if (is({"smollm", "starcoder", "refact", "codeshell", "command-r", "exaone", "minerva-7b"})) {
    return {.patterns = {kDigitPattern, kGpt2Pattern}};
  }
  if (is({"deepseek-llm"})) {
    return {.patterns = {R"([\r\n])", kDeepSeekLetters, kDeepSeekPunctuation, R"(\s+$)", kDeepSeekCjk, R"(\p{N}+)"}};
  }
  if (is({"deepseek-coder"})) {
    return {.patterns = {R"([\r\n])", R"(\s?\p{L}+)", R"(\s?\p{P}+)", kDeepSeekCjk, kDigitPattern}};
  }
  if (is({"deepseek-v3", "hunyuan-dense"})) {
    return {.patterns = {R"(\p{N}{1,3})", R"([\u4E00-\u9FA5\u3040-\u30FF]+)", kDeepSeekV3}};
  }
  if (is({"falcon"})) return {.patterns = {R"([\p{P}$+<=>^~|`]+)", kGpt2Pattern, "[0-9]{3}"}};
  if (is({"default"})) return {.patterns = {R"([\p{P}$+<=>^~|]+)", kGpt2Pattern, R"(\p{N}+)", "[0-9]{3}"}};
  fail_unsupported_tokenizer("the pre-tokenizer tokenizer.ggml.pre", name);
}

void use_pre_tokenizer(const GgufPreTokenizer& pre_tokenizer, TokenizerSpec& spec) {
  if (pre_tokenizer.nfc) spec.normalizer.emplace_back(UnicodeForm{});
  for (const std::string_view pattern : pre_tokenizer.patterns)
    spec.pre_tokenizer.emplace_back(Split{std::string(pattern)});
  spec.pre_tokenizer.emplace_back(Respell::ByteLevel);
  spec.bpe.ignore_merges = pre_tokenizer.ignore_merges;
}

}  // namespace tovrin
