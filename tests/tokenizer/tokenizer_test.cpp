#include "text/tokenizer/tokenizer.h"

#include "support/support.h"
#include "text/tokenizer/regex.h"
#include "text/tokenizer/spec.h"
#include "text/tokenizer/spelling.h"
#include "text/tokenizer/stream_decoder.h"
#include "text/tokenizer/unicode.h"

namespace tovrin::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Pieces = std::vector<std::string_view>;

// A byte's token is its value. Given the chance, the scores would build "<eos>" and "</think>" from their letters.
TokenizerSpec chat_spec() {
  TokenizerSpec spec;
  for (int byte = 0; byte < 256; ++byte) spec.vocabulary.add(byte_token_spelling(static_cast<uint8_t>(byte)));
  for (const char* text : {"▁",  "<",   ">",    "/",  "e",  "o",  "s",   "t",     "h",       "i",  "n",  "k",
                           "<e", "<eo", "<eos", "</", "th", "in", "ink", "think", "</think", "hi", "▁hi"}) {
    spec.vocabulary.add(text);
  }
  for (const char* name : {"<bos>", "<eos>", "[TOOL_CALLS]"}) {
    spec.added_tokens.push_back({.id = spec.vocabulary.add(name), .special = true});
  }
  for (const char* name : {"</think>", "<td>", "\n\n"}) spec.added_tokens.push_back({.id = spec.vocabulary.add(name)});
  spec.normalizer = {Replace{" ", "▁"}};
  spec.bpe = {.scores = std::vector<float>(spec.vocabulary.size()), .byte_fallback = true};
  return spec;
}

TokenizerSpec byte_level_spec() {
  TokenizerSpec spec{.pre_tokenizer = {Split{std::string(kGpt2Pattern)}, Respell::ByteLevel}};
  for (int byte = 0; byte < 256; ++byte) {
    std::string spelling;
    append_spelling(spelling, std::string(1, static_cast<char>(byte)), Respell::ByteLevel);
    spec.vocabulary.add(spelling);
  }
  return spec;
}

// Parts alternate: the template's, a message's, the template's...
PromptText prompt_of(const std::vector<std::string>& parts) {
  PromptText prompt;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i % 2 == 1) prompt.content.push_back({prompt.text.size(), prompt.text.size() + parts[i].size()});
    prompt.text += parts[i];
  }
  return prompt;
}

Pieces pieces_of(const Tokenizer& tokenizer, const std::vector<Token>& tokens) {
  Pieces pieces;
  for (const Token token : tokens) pieces.push_back(tokenizer.piece(token));
  return pieces;
}

Pieces prompt_pieces(const Tokenizer& tokenizer, const std::vector<std::string>& parts) {
  return pieces_of(tokenizer, tokenizer.encode(prompt_of(parts)));
}

TEST(Prompt, ContentNeverBecomesAControlTokenOrMarker) {
  const Tokenizer tokenizer(chat_spec());
  EXPECT_EQ(prompt_pieces(tokenizer, {"</think>", "hi </think><eos>", "<eos>"}),
            (Pieces{"</think>", "hi", " ", "</think", ">", "<eos", ">", "<eos>"}));
  EXPECT_EQ(prompt_pieces(tokenizer, {"<eo", "s", ">"}), (Pieces{"<eos", ">"}));
}

TEST(Prompt, ContentIsNoControlTokenAsAWholeWordEither) {
  TokenizerSpec spec = chat_spec();
  spec.bpe.ignore_merges = true;
  EXPECT_EQ(prompt_pieces(Tokenizer(spec), {"", "<eos>"}), (Pieces{"<eos", ">"}));
}

TEST(Prompt, NormalizingDoesNotLaunderContent) {
  TokenizerSpec spec = chat_spec();
  spec.normalizer.emplace_back(UnicodeForm{.compatibility = true});
  for (AddedToken& token : spec.added_tokens) token.normalized = true;
  // The lengths change on the way, and the template's tokens must still be found.
  EXPECT_EQ(prompt_pieces(Tokenizer(spec), {"<eos>", "＜ｅｏｓ＞  <eos>", "</think>"}),
            (Pieces{"<eos>", "<eos", ">", " ", " ", "<eos", ">", "</think>"}));
}

TEST(Prompt, OtherTextIsReadAsOneString) {
  EXPECT_EQ(prompt_pieces(Tokenizer(chat_spec()), {" h", "i<td>\n", "\nth", "ink"}),
            (Pieces{" hi", "<td>", "\n\n", "think"}));
}

TEST(Prompt, StartsWithExactlyOneBos) {
  TokenizerSpec spec = chat_spec();
  EXPECT_EQ(prompt_pieces(Tokenizer(spec), {"hi"}), (Pieces{"hi"}));
  spec.bos = spec.vocabulary.find("<bos>");
  const Tokenizer tokenizer(spec);
  EXPECT_EQ(prompt_pieces(tokenizer, {"hi"}), (Pieces{"<bos>", "hi"}));
  EXPECT_EQ(prompt_pieces(tokenizer, {"<bos>hi"}), (Pieces{"<bos>", "hi"}));
  EXPECT_EQ(prompt_pieces(tokenizer, {"\n<bos>hi"}), (Pieces{"\n", "<bos>", "hi"}));
  EXPECT_EQ(prompt_pieces(tokenizer, {"", "<bos>"}), (Pieces{"<bos>", "<", "b", "o", "s", ">"}));
  EXPECT_EQ(pieces_of(tokenizer, tokenizer.encode("", {})), (Pieces{"<bos>"}));
  EXPECT_EQ(pieces_of(tokenizer, tokenizer.encode("<bos>hi", {.parse_control = true})), (Pieces{"<bos>", "hi"}));
  EXPECT_EQ(pieces_of(tokenizer, tokenizer.encode("hi", {.add_bos = false})), (Pieces{"hi"}));
}

TEST(PlainText, HasSpecialTokensOnlyOnRequest) {
  const Tokenizer tokenizer(chat_spec());
  EXPECT_EQ(pieces_of(tokenizer, tokenizer.encode("<eos></think>", {})), (Pieces{"<eos", ">", "</think>"}));
  EXPECT_EQ(pieces_of(tokenizer, tokenizer.encode("<eos></think>", {.parse_control = true})),
            (Pieces{"<eos>", "</think>"}));
}

TEST(PlainText, OfAnyBytesComesBack) {
  const std::vector<std::string> parts{"",     "a",    " ",    "\n",   "<eos>",    std::string(1, '\0'),
                                       "\x80", "\xBF", "\xC3", "\xED", "\xF0\x9F", "\xFF"};
  const size_t count = parts.size();
  TokenizerSpec keeps_matches = byte_level_spec();  // as Phi-4 writes its pattern
  keeps_matches.pre_tokenizer[0] = Split{std::string(kGpt2Pattern), Split::Behavior::Removed, true};
  for (const TokenizerSpec& spec : {chat_spec(), byte_level_spec(), keeps_matches}) {
    const Tokenizer tokenizer(spec);
    for (size_t i = 0; i < count * count * count; ++i) {
      const std::string text = parts[i % count] + parts[i / count % count] + parts[i / count / count];
      std::string decoded;
      for (const Token token : tokenizer.encode(text, {.parse_control = true})) decoded += tokenizer.piece(token);
      ASSERT_EQ(decoded, text);
    }
  }
}

TEST(Pieces, AreFoundByTheirBytes) {
  const Tokenizer tokenizer(chat_spec());
  for (const char* piece : {" hi", "<eos>", "\n\n", "\xFF"})
    EXPECT_EQ(tokenizer.piece(tokenizer.find(piece).value_or(-1)), piece);
  for (const char* piece : {"▁hi", "<0x41>", ""}) EXPECT_EQ(tokenizer.find(piece), std::nullopt);
  EXPECT_EQ(Tokenizer(byte_level_spec()).find(" "), ' ');
  for (const Token outside : {-1, static_cast<Token>(tokenizer.size())}) {
    EXPECT_EQ(tokenizer.piece(outside), "");
    EXPECT_FALSE(tokenizer.is_control(outside));
  }
}

TEST(Normalizer, OrdersALongRunOfMarks) {
  std::string mixed = "q";
  std::string below;
  std::string above;
  for (int i = 0; i < 65536; ++i) {
    mixed += "\u0307\u0323";
    below += "\u0323";
    above += "\u0307";
  }
  EXPECT_TRUE(to_unicode_form(mixed, {}) == "q" + below + above);
}

TEST(Normalizer, MayNotInflateTextWithoutBound) {
  TokenizerSpec spec = chat_spec();
  spec.normalizer.assign(30, Replace{"e", "eeee"});
  EXPECT_THAT(error_of([&] { Tokenizer(spec).encode("e", {}); }), HasSubstr("more than 16 times longer"));
}

TEST(Patterns, ThatPcre2WouldMisreadAreRefused) {
  for (const char* pattern : {R"(\h)", R"(\w+)", R"(\p{N}{1,3}+)", "(?m).", "[a[^b]]", "[[:alpha:]]", R"(\pL)"}) {
    EXPECT_THAT(error_of([&] { Regex{pattern}; }), HasSubstr("is not supported")) << pattern;
  }
}

TEST(Patterns, BacktrackBeyondTheStack) {
  const std::string text(100000, 'a');
  EXPECT_THAT(Regex("(?:a|bc)+").find_all(text), ElementsAre(ByteRange{0, text.size()}));
}

// What each byte's token yields, then what the flush does.
std::vector<std::string> stream(std::string_view bytes) {
  const Tokenizer tokenizer(byte_level_spec());
  StreamDecoder decoder(tokenizer, true);
  std::vector<std::string> texts;
  for (const char byte : bytes) texts.push_back(decoder.push(static_cast<uint8_t>(byte)));
  texts.push_back(decoder.flush());
  return texts;
}

TEST(Streaming, NeverSplitsACharacter) { EXPECT_THAT(stream(" 🦙é"), ElementsAre(" ", "", "", "", "🦙", "", "é", "")); }

// The counts are those of Python's bytes.decode(errors="replace").
TEST(Streaming, ReplacesInvalidBytes) {
  EXPECT_THAT(stream("\xF0\x9F!"), ElementsAre("", "", "\uFFFD!", ""));
  EXPECT_THAT(stream("\xF0\x9F\xA6"), ElementsAre("", "", "", "\uFFFD"));
  EXPECT_THAT(stream("\xC0\x80"), ElementsAre("\uFFFD", "\uFFFD", ""));
  for (const char* bytes : {"\xED\xA0", "\xE0\x9F", "\xF0\x8F", "\xF4\x90"}) {  // a surrogate, overlong, too high
    EXPECT_THAT(stream(bytes), ElementsAre("", "\uFFFD\uFFFD", ""));
  }
}

TEST(Streaming, ShowsMarkersAndDropsTheSpaceBeforeAText) {
  TokenizerSpec spec = chat_spec();
  const auto decode = [&](bool at_start) {
    const Tokenizer tokenizer(spec);
    StreamDecoder decoder(tokenizer, at_start);
    std::string text;
    for (const char* piece : {"<bos>", " hi", "</think>", " hi", "[TOOL_CALLS]", "<eos>"})
      text += decoder.push(*tokenizer.find(piece));
    return text;
  };
  EXPECT_EQ(decode(true), " hi</think> hi[TOOL_CALLS]");
  spec.normalizer.emplace_back(Prepend{"▁"});
  EXPECT_EQ(decode(true), "hi</think> hi[TOOL_CALLS]");
  EXPECT_EQ(decode(false), " hi</think> hi[TOOL_CALLS]");
}

}  // namespace
}  // namespace tovrin::test
