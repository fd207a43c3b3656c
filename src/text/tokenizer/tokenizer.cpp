#include "text/tokenizer/tokenizer.h"

#include <algorithm>

#include "base/error.h"
#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/bpe.h"
#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/pre_tokenizer.h"
#include "text/tokenizer/spec.h"
#include "text/tokenizer/spelling.h"

namespace tovrin {
namespace {

Respell alphabet_of(const TokenizerSpec& spec) {
  const bool byte_level = std::ranges::any_of(spec.pre_tokenizer, [](const PreTokenizerStep& step) {
    return std::holds_alternative<Respell>(step) && std::get<Respell>(step) == Respell::ByteLevel;
  });
  return byte_level ? Respell::ByteLevel : Respell::Metaspace;
}

bool prepends_metaspace(const TokenizerSpec& spec) {
  const auto in_normalizer = [](const NormalizerStep& step) {
    return std::holds_alternative<Prepend>(step) && std::get<Prepend>(step).prefix == kMetaspace;
  };
  const auto in_pre_tokenizer = [](const PreTokenizerStep& step) {
    return std::holds_alternative<WordPrefix>(step) && std::get<WordPrefix>(step).text == kMetaspace;
  };
  return std::ranges::any_of(spec.normalizer, in_normalizer) ||
         std::ranges::any_of(spec.pre_tokenizer, in_pre_tokenizer);
}

ByteTokens byte_tokens_of(const TokenizerSpec& spec) {
  ByteTokens tokens;
  for (size_t byte = 0; spec.bpe.byte_fallback && byte < tokens.size(); ++byte) {
    tokens[byte] = spec.vocabulary.find(byte_token_spelling(static_cast<uint8_t>(byte)));
  }
  return tokens;
}

std::vector<TokenKind> kinds_of(const TokenizerSpec& spec, const ByteTokens& byte_tokens) {
  std::vector<TokenKind> kinds(spec.vocabulary.size(), TokenKind::Text);
  for (const AddedToken& token : spec.added_tokens) {
    TOVRIN_ASSERT(spec.vocabulary.contains(token.id));
    TokenKind& kind = kinds[static_cast<size_t>(token.id)];
    kind = std::max(kind, kind_of_added_token(spec.vocabulary[token.id], token.special));
  }
  for (const std::optional<Token> token : byte_tokens) {
    if (token) kinds[static_cast<size_t>(*token)] = TokenKind::Byte;
  }
  return kinds;
}

StringList pieces_of(const TokenizerSpec& spec, std::span<const TokenKind> kinds, const ByteTokens& byte_tokens) {
  const Respell alphabet = alphabet_of(spec);
  // Added tokens are spelled as plain text, but for SentencePiece's runs of "▁".
  std::vector<bool> verbatim(kinds.size());
  for (const AddedToken& token : spec.added_tokens) {
    const auto id = static_cast<size_t>(token.id);
    verbatim[id] = alphabet == Respell::ByteLevel || kinds[id] != TokenKind::Text;
  }
  StringList pieces;
  std::string piece;
  for (size_t id = 0; id < kinds.size(); ++id) {
    const auto token = static_cast<Token>(id);
    piece.clear();
    if (kinds[id] == TokenKind::Byte) {
      piece += static_cast<char>(std::ranges::find(byte_tokens, std::optional(token)) - byte_tokens.begin());
    } else if (verbatim[id]) {
      piece += spec.vocabulary[token];
    } else {
      append_text(piece, spec.vocabulary[token], alphabet);
    }
    pieces.push_back(piece);
  }
  return pieces;
}

// Appends the added tokens in `input`, and calls `encode_rest(stretch, at_start)` for what lies around them.
template <typename EncodeRest>
void split_at_added_tokens(const AddedTokenFinder& finder, MarkedView input, bool parse_control,
                           std::vector<Token>& out, const EncodeRest& encode_rest) {
  for (size_t at = 0; at < input.text.size();) {
    const std::optional<AddedTokenFinder::Match> match = finder.find(input, at, parse_control);
    const size_t rest_end = match ? match->range.begin : input.text.size();
    if (at < rest_end) encode_rest(input.slice(at, rest_end), at == 0);
    if (!match) return;
    out.push_back(match->token);
    at = match->range.end;
  }
}

}  // namespace

struct Tokenizer::Parts {
  explicit Parts(TokenizerSpec spec)
      : byte_tokens(byte_tokens_of(spec)),
        kinds(kinds_of(spec, byte_tokens)),
        pieces(pieces_of(spec, kinds, byte_tokens)),
        alphabet(alphabet_of(spec)),
        adds_leading_space(prepends_metaspace(spec)),
        bos(spec.bos),
        raw_tokens(spec, kinds, false),
        normalized_tokens(spec, kinds, true),
        normalizer(std::move(spec.normalizer)),
        pre_tokenizer(spec.pre_tokenizer),
        vocabulary(std::move(spec.vocabulary)),
        bpe(std::move(spec.bpe), vocabulary, kinds, byte_tokens) {}

  std::vector<Token> encode(MarkedView input, Options options) const {
    std::vector<Token> out;
    split_at_added_tokens(raw_tokens, input, options.parse_control, out, [&](MarkedView raw, bool starts_input) {
      const MarkedText normal = normalize(normalizer, raw);
      split_at_added_tokens(normalized_tokens, normal.view(), options.parse_control, out,
                            [&](MarkedView rest, bool starts_raw) {
                              bpe.encode(pre_tokenizer.split(std::string(rest.text), starts_input && starts_raw), out);
                            });
    });
    if (options.add_bos && bos && !starts_with_bos(out)) out.insert(out.begin(), *bos);
    return out;
  }

  // Some templates let white space slip out before their BOS.
  bool starts_with_bos(std::span<const Token> tokens) const {
    for (const Token token : tokens) {
      if (token == bos) return true;
      if (pieces[static_cast<size_t>(token)].find_first_not_of(" \t\r\n") != std::string_view::npos) break;
    }
    return false;
  }

  ByteTokens byte_tokens;
  std::vector<TokenKind> kinds;
  StringList pieces;
  Respell alphabet;
  bool adds_leading_space;
  std::optional<Token> bos;
  AddedTokenFinder raw_tokens;
  AddedTokenFinder normalized_tokens;
  std::vector<NormalizerStep> normalizer;
  PreTokenizer pre_tokenizer;
  Vocabulary vocabulary;
  Bpe bpe;
};

Tokenizer::Tokenizer(TokenizerSpec spec) : parts_(std::make_unique<const Parts>(std::move(spec))) {}

Tokenizer::~Tokenizer() = default;

std::vector<Token> Tokenizer::encode(std::string_view text, Options options) const {
  const std::string marks(text.size(), '\0');
  return parts_->encode({text, marks}, options);
}

std::vector<Token> Tokenizer::encode(const PromptText& prompt) const {
  std::string marks(prompt.text.size(), '\0');
  for (const ByteRange range : prompt.content) {
    TOVRIN_ASSERT(range.begin <= range.end && range.end <= marks.size());
    std::fill(marks.data() + range.begin, marks.data() + range.end, '\1');
  }
  return parts_->encode({prompt.text, marks}, {.add_bos = true, .parse_control = true});
}

std::string_view Tokenizer::piece(Token token) const {
  return parts_->vocabulary.contains(token) ? parts_->pieces[static_cast<size_t>(token)] : std::string_view();
}

bool Tokenizer::is_control(Token token) const {
  return parts_->vocabulary.contains(token) && parts_->kinds[static_cast<size_t>(token)] == TokenKind::Control;
}

std::optional<Token> Tokenizer::find(std::string_view piece) const {
  std::string spelling;
  append_spelling(spelling, piece, parts_->alphabet);
  for (const std::optional<Token> token : {parts_->vocabulary.find(piece), parts_->vocabulary.find(spelling)}) {
    if (token && this->piece(*token) == piece) return token;
  }
  return piece.size() == 1 ? parts_->byte_tokens[static_cast<uint8_t>(piece[0])] : std::nullopt;
}

size_t Tokenizer::size() const { return parts_->vocabulary.size(); }

bool Tokenizer::adds_leading_space() const { return parts_->adds_leading_space; }

}  // namespace tovrin
