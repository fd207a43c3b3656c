// Keeps a reply within a grammar, by saying which tokens may come next. XGrammar does the matching.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/token.h"

namespace tovrin {

class Tokenizer;

// A grammar that is compiled for one vocabulary. Immutable, and safe to share between threads.
class Grammar;

// Safe to share between threads. It keeps the grammars that it has compiled lately.
class GrammarCompiler {
 public:
  // Costs nothing until the first grammar.
  GrammarCompiler(std::shared_ptr<const Tokenizer> tokenizer, std::vector<Token> stop_tokens);
  ~GrammarCompiler();

  // `opening` is the start of the grammar's text, if the prompt ends with that. Throws Error.
  std::shared_ptr<const Grammar> compile(const std::string& ebnf, std::string_view opening = {}) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// One reply's place in a grammar.
class Constraint {
 public:
  explicit Constraint(std::shared_ptr<const Grammar> grammar);
  ~Constraint();

  // A bit for each token, from the lowest of each word. End tokens are allowed where the text may end. Throws Error if
  // no token is.
  std::span<const uint32_t> allowed();

  // Does allowed()'s work ahead, such as while a GPU runs the step.
  void prepare();

  // Takes an allowed token that is no end token. Returns false if the text is whole and nothing can follow.
  bool advance(Token token);

 private:
  struct Matcher;
  std::shared_ptr<const Grammar> grammar_;
  std::unique_ptr<Matcher> matcher_;
  std::vector<uint32_t> allowed_;
  size_t utf8_state_ = 0;
  bool is_prepared_ = false;
  bool can_go_on_ = false;
};

}  // namespace tovrin
