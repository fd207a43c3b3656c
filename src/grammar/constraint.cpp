#include "grammar/constraint.h"

#include <xgrammar/compiler.h>
#include <xgrammar/matcher.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <semaphore>
#include <utility>

#include "base/error.h"
#include "grammar/utf8_masks.h"
#include "text/tokenizer/tokenizer.h"

// XGrammar's hooks for messages. It warns only of what it is never given, and of a count of characters that an escape
// has overrun.
namespace xgrammar {

[[noreturn]] void LogFatalImpl(const std::string& /*file*/, int /*line*/, const std::string& message) {
  tovrin::fail("{:.400}", message);
}

void LogMessageImpl(const std::string& /*file*/, int /*line*/, int /*level*/, const std::string& /*message*/) {}

}  // namespace xgrammar

namespace tovrin {

class Grammar {
 public:
  xgrammar::CompiledGrammar compiled;
  std::string opening;
  std::vector<Token> stop_tokens;
  std::shared_ptr<const Utf8Masks> utf8;
};

struct GrammarCompiler::Parts {
  std::shared_ptr<const Tokenizer> tokenizer;
  std::vector<Token> stop_tokens;
  std::counting_semaphore<> turns{4};
  std::mutex mutex;
  std::optional<xgrammar::GrammarCompiler> compiler;
  std::shared_ptr<const Utf8Masks> utf8;
};

GrammarCompiler::GrammarCompiler(std::shared_ptr<const Tokenizer> tokenizer, std::vector<Token> stop_tokens)
    : parts_(std::make_unique<Parts>(std::move(tokenizer), std::move(stop_tokens))) {
  std::erase_if(parts_->stop_tokens,
                [&](Token token) { return static_cast<size_t>(token) >= parts_->tokenizer->size(); });
}

GrammarCompiler::~GrammarCompiler() = default;

// A few at a time: one that is slow should not hold up the rest, nor should many take every core from running replies.
std::shared_ptr<const Grammar> GrammarCompiler::compile(const std::string& ebnf, std::string_view opening) const {
  constexpr int64_t kCacheBytes = 128 << 20;
  parts_->turns.acquire();
  const std::shared_ptr<void> turn(nullptr, [this](void* /*nothing*/) { parts_->turns.release(); });
  if (const std::scoped_lock lock(parts_->mutex); !parts_->compiler) {
    // A token without text is never allowed. XGrammar insists on an end token, and gets one beyond the vocabulary.
    const Tokenizer& tokenizer = *parts_->tokenizer;
    const auto size = static_cast<Token>(tokenizer.size());
    std::vector<std::string> pieces(tokenizer.size() + 1);
    for (Token token = 0; token < size; ++token) {
      if (!tokenizer.is_control(token)) pieces[static_cast<size_t>(token)] = tokenizer.piece(token);
    }
    for (const Token token : parts_->stop_tokens) pieces[static_cast<size_t>(token)].clear();
    const xgrammar::TokenizerInfo vocabulary(pieces, xgrammar::VocabType::RAW, std::nullopt, std::vector{size});
    parts_->utf8 = std::make_shared<const Utf8Masks>(parts_->tokenizer);
    parts_->compiler.emplace(vocabulary, 1, true, kCacheBytes);
  }
  return std::make_shared<const Grammar>(parts_->compiler->CompileGrammar(ebnf), std::string(opening),
                                         parts_->stop_tokens, parts_->utf8);
}

struct Constraint::Matcher : xgrammar::GrammarMatcher {
  using GrammarMatcher::GrammarMatcher;
};

Constraint::Constraint(std::shared_ptr<const Grammar> grammar)
    : grammar_(std::move(grammar)),
      matcher_(std::make_unique<Matcher>(grammar_->compiled)),
      allowed_(static_cast<size_t>(xgrammar::GetBitmaskSize(grammar_->compiled.GetTokenizerInfo().GetVocabSize()))) {
  if (!matcher_->AcceptString(grammar_->opening)) fail("the start of the reply does not fit its format");
}

Constraint::~Constraint() = default;

std::span<const uint32_t> Constraint::allowed() {
  prepare();
  if (!can_go_on_ && (!matcher_->IsCompleted() || grammar_->stop_tokens.empty())) {
    fail("the model has no token that can go on with the reply's format");
  }
  return allowed_;
}

void Constraint::prepare() {
  if (std::exchange(is_prepared_, true)) return;
  auto words = static_cast<int64_t>(allowed_.size());
  DLTensor mask{allowed_.data(), {kDLCPU, 0}, 1, xgrammar::GetBitmaskDLType(), &words, nullptr, 0};
  matcher_->FillNextTokenBitmask(&mask);

  // XGrammar takes overlong forms and surrogates for one character, which a reader would replace with several.
  std::ranges::transform(allowed_, grammar_->utf8->allowed(utf8_state_), allowed_.begin(), std::bit_and());
  can_go_on_ = std::ranges::any_of(allowed_, [](uint32_t word) { return word != 0; });
  if (!matcher_->IsCompleted() || (can_go_on_ && utf8_state_ != Utf8Masks::kBetweenCharacters)) return;
  for (const Token token : grammar_->stop_tokens) allowed_[static_cast<size_t>(token) / 32] |= 1U << token % 32;
}

bool Constraint::advance(Token token) {
  const bool is_allowed = matcher_->AcceptToken(token);
  TOVRIN_ASSERT(is_allowed);
  utf8_state_ = grammar_->utf8->after(utf8_state_, token);
  is_prepared_ = false;
  if (!matcher_->IsCompleted()) return true;
  prepare();
  return can_go_on_;
}

}  // namespace tovrin
