#include "text/tokenizer/bpe.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <queue>

#include "base/error.h"
#include "text/tokenizer/unicode.h"

namespace tovrin {
namespace {

constexpr float kNever = -std::numeric_limits<float>::infinity();
constexpr size_t kMaxMerges = size_t{1} << std::numeric_limits<float>::digits;  // ranks stay exact as scores
constexpr size_t kMaxWordBytes = size_t{1} << 30;

}  // namespace

// One word as a linked list of symbols, which merge best first. Its buffers serve word after word.
class Bpe::Word {
 public:
  explicit Word(const Bpe& bpe) : bpe_(bpe) {}

  void encode(std::string_view text, std::vector<Token>& out) {
    spell(text);
    end_ = static_cast<uint32_t>(symbols_.size());
    symbols_.push_back({kAbsorbed, static_cast<uint32_t>(spelling_.size()), end_ - 1, end_});
    for (uint32_t left = 0; left < end_; ++left) propose(left);
    while (!candidates_.empty()) {
      const Candidate best = candidates_.top();
      candidates_.pop();
      merge(best);
    }
    for (uint32_t at = 0; at != end_; at = symbols_[at].next) out.push_back(symbols_[at].token);
  }

 private:
  static constexpr Token kAbsorbed = -1;

  struct Symbol {
    Token token;
    uint32_t begin;  // in `spelling_`; it ends where the next one begins
    uint32_t previous;
    uint32_t next;
  };

  struct Candidate {
    float score;
    uint32_t left;
    uint32_t pair_end;  // in `spelling_`. It moves when either symbol grows, which is how a stale candidate shows
    Token joined;

    bool operator<(const Candidate& other) const {
      return score != other.score ? score < other.score : left > other.left;
    }
  };

  // Makes a symbol of each character.
  void spell(std::string_view text) {
    symbols_.clear();
    spelling_.clear();
    const BpeSpec& spec = bpe_.spec_;
    const auto byte_token = [&](char byte) { return bpe_.byte_tokens_[static_cast<uint8_t>(byte)]; };
    while (!text.empty()) {
      const std::string_view character = first_character(text).bytes;
      text.remove_prefix(character.size());
      if (const std::optional<Token> token = bpe_.find_text(character)) {
        append(*token);
      } else if (std::ranges::all_of(character, [&](char byte) { return byte_token(byte).has_value(); })) {
        for (const char byte : character) append(*byte_token(byte));
      } else if (spec.unknown && !(spec.fuse_unknown && !symbols_.empty() && symbols_.back().token == spec.unknown)) {
        append(*spec.unknown);
      }
    }
  }

  void append(Token token) {
    if (spelling_.size() > kMaxWordBytes) fail("the text has more than 1 GiB without a break. Tokenize it in parts");
    const auto index = static_cast<uint32_t>(symbols_.size());
    symbols_.push_back({token, static_cast<uint32_t>(spelling_.size()), index - 1, index + 1});
    spelling_ += bpe_.vocabulary_[token];
  }

  uint32_t end_of(uint32_t symbol) const { return symbols_[symbols_[symbol].next].begin; }

  // Queues the merge of a symbol with the next one, if there is such a merge.
  void propose(uint32_t left) {
    const Symbol& symbol = symbols_[left];
    if (symbol.next == end_) return;
    const uint32_t pair_end = end_of(symbol.next);
    const std::optional<Token> joined = bpe_.find_text({spelling_.data() + symbol.begin, pair_end - symbol.begin});
    if (!joined) return;
    const float score = bpe_.score(*joined, end_of(left) - symbol.begin);
    if (score != kNever) candidates_.push({score, left, pair_end, *joined});
  }

  void merge(const Candidate& candidate) {
    Symbol& left = symbols_[candidate.left];
    if (left.token == kAbsorbed || left.next == end_ || end_of(left.next) != candidate.pair_end) return;
    Symbol& right = symbols_[left.next];
    left.token = candidate.joined;
    left.next = right.next;
    right.token = kAbsorbed;
    symbols_[left.next].previous = candidate.left;
    if (candidate.left > 0) propose(left.previous);
    propose(candidate.left);
  }

  const Bpe& bpe_;
  std::string spelling_;
  std::vector<Symbol> symbols_;  // the first is never absorbed
  uint32_t end_ = 0;             // a last symbol, which only says where the word ends
  std::priority_queue<Candidate> candidates_;
};

Bpe::Bpe(BpeSpec spec, const Vocabulary& vocabulary, std::span<const TokenKind> kinds, const ByteTokens& byte_tokens)
    : spec_(std::move(spec)), vocabulary_(vocabulary), kinds_(kinds), byte_tokens_(byte_tokens) {
  if (!spec_.scores.empty()) {
    TOVRIN_ASSERT(spec_.scores.size() == vocabulary.size());
    const auto broken = std::ranges::find_if(spec_.scores, [](float score) { return std::isnan(score); });
    if (broken != spec_.scores.end()) fail("the score of token {} is not a number", broken - spec_.scores.begin());
    return;
  }
  const std::vector<Merge> merges = std::move(spec_.merges);
  if (merges.size() > kMaxMerges) fail("there are {} merges, and the limit is {}", merges.size(), kMaxMerges);
  const StringList& spellings = vocabulary.spellings();
  merge_scores_.assign(spellings.offset(spellings.size()), kNever);
  for (size_t rank = 0; rank < merges.size(); ++rank) {
    const auto [joined, left_bytes] = merges[rank];
    TOVRIN_ASSERT(vocabulary.contains(joined) && left_bytes < vocabulary[joined].size());
    merge_scores_[spellings.offset(static_cast<size_t>(joined)) + left_bytes] = -static_cast<float>(rank);
  }
}

void Bpe::encode(const Words& words, std::vector<Token>& out) const {
  Word word(*this);
  for (const ByteRange range : words.ranges) {
    const std::optional<Token> whole = spec_.ignore_merges ? find_text(words[range]) : std::nullopt;
    if (whole) {
      out.push_back(*whole);
    } else {
      word.encode(words[range], out);
    }
  }
}

std::optional<Token> Bpe::find_text(std::string_view spelling) const {
  const std::optional<Token> token = vocabulary_.find(spelling);
  return token && kinds_[static_cast<size_t>(*token)] == TokenKind::Text ? token : std::nullopt;
}

float Bpe::score(Token joined, size_t left_bytes) const {
  const auto index = static_cast<size_t>(joined);
  return spec_.scores.empty() ? merge_scores_[vocabulary_.spellings().offset(index) + left_bytes] : spec_.scores[index];
}

}  // namespace tovrin
