// From a prompt's tokens to a reply's text.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/progress.h"
#include "engine/drafter.h"
#include "engine/session.h"
#include "engine/speculator.h"
#include "formats/checkpoint.h"
#include "grammar/constraint.h"
#include "sampling/loop_detector.h"
#include "sampling/sampler.h"
#include "sampling/stop_strings.h"
#include "text/tokenizer/stream_decoder.h"

namespace tovrin {

struct Prompt {
  std::vector<Token> tokens;
  size_t shared_tokens = 0;     // how many of them later prompts should start with too; the session can return there
  bool continues_text = false;  // the reply goes on from the prompt's last word, so a space at its start is kept
  size_t tokens_before_question = 0;  // what stays if the last message is edited; the session can return there too
  Images images;                      // whose tokens are among them, in order
};

// Refuses a prompt that is empty or longer than the context.
void check_prompt(const Prompt& prompt, size_t context);

struct GenerationSettings {
  SamplerSettings sampler;
  size_t max_tokens = SIZE_MAX;  // the context is a limit too
  std::vector<std::string> stop_strings;
  bool stop_loops = true;
  std::optional<size_t> alternatives;  // asks for each token's score, with so many of the likeliest beside it
  std::vector<std::pair<Token, float>> logit_bias;  // added to the logits
  bool ignore_end = false;                          // end tokens are never picked
  bool speculate = false;                           // where that is quicker. The tokens are the same
  std::shared_ptr<Drafter> drafter;                 // guesses then too, where the context offers nothing to copy
  std::shared_ptr<const Grammar> grammar;           // that the reply must follow
};

inline constexpr size_t kMaxAlternatives = 20;

// Natural logarithms of the model's own probabilities, before any bias, penalty or temperature.
struct ScoredToken {
  Token token = 0;
  float logprob = 0;
  std::vector<std::pair<Token, float>> alternatives;  // likeliest first
};

enum class FinishReason { kStop, kLength, kLoop, kCancelled };

// "stop", "length", "loop" or "cancelled"
std::string_view finish_reason_name(FinishReason reason);

struct Reply;

// One reply in the making. It takes logits from whoever runs the model, so replies can share a step.
class Generation {
 public:
  struct Step {
    std::string text;           // whole characters, never taken back
    std::optional<Token> next;  // to feed to the model; none once the reply has finished
  };

  // `assets` must outlive this.
  Generation(const TextAssets& assets, const Prompt& prompt, const GenerationSettings& settings, size_t vocabulary_size,
             size_t context);

  Step advance(std::span<const float> logits);

  // What to feed next: the last token, and perhaps guesses at those after it, up to `most` in all. Logits are wanted
  // for each. `load` is the rest of that step, and gains the guesses. Valid until the next call.
  std::span<const Token> next_tokens(const StepCosts& costs, StepLoad& load, size_t most);

  // Advances over rows of logits for as long as the guesses were right, and adds to the reply. Returns how many rows
  // that took, which is how many of the tokens to commit.
  size_t accept(std::span<const float> rows, Reply& reply);

  // Work for the next token that needs no logits.
  void prepare();

  // To be called after accept(), once no one needs the step's logits. This reply's started at `first_row`.
  void observe(Model& model, size_t first_row);

  Token last_token() const { return fed_.front(); }

  // Ends the reply, and returns the text that was held back.
  std::string finish(FinishReason reason);

  std::optional<FinishReason> finish_reason() const { return finish_reason_; }
  size_t generated_tokens() const { return generated_tokens_; }  // the end token included

 private:
  Generation(const TextAssets& assets, const Prompt& prompt, const GenerationSettings& settings, size_t vocabulary_size,
             size_t context, std::span<const Token> text);

  std::span<const Token> stop_tokens_;
  size_t budget_;
  Sampler sampler_;
  StreamDecoder decoder_;
  StopStrings stop_strings_;
  std::optional<LoopDetector> loop_detector_;
  size_t generated_tokens_ = 0;
  std::optional<FinishReason> finish_reason_;
  size_t vocabulary_size_;
  std::optional<size_t> alternatives_;
  std::vector<std::pair<Token, float>> bias_;
  std::vector<float> biased_;
  std::optional<Speculator> speculator_;
  std::unique_ptr<Draft> draft_;
  std::unique_ptr<Constraint> constraint_;
  std::vector<Token> fed_;  // the last token, then the guesses
  size_t accepted_rows_ = 0;
};

// Takes snapshots ahead of `session`, where later prompts may part from this one.
void plan_snapshots(Session& session, const Prompt& prompt);

struct Reply {
  std::string text;
  FinishReason finish_reason = FinishReason::kStop;
  size_t reused_tokens = 0;     // of the prompt, found in the session
  size_t processed_tokens = 0;  // of the prompt, run through the model
  size_t generated_tokens = 0;
  double prompt_seconds = 0;
  double generation_seconds = 0;    // from the first token to the last
  std::string stop_string;          // that ended it, if one did
  std::vector<ScoredToken> scores;  // if the settings ask for them. An end token has none
  size_t drafted_tokens = 0;
  size_t accepted_tokens = 0;  // of those
};

// Called after each step with the text that it settled, which may be empty. Throw Cancelled to end the reply.
using TextSink = std::function<void(std::string_view text)>;

// Runs the part of `prompt` that `session` does not hold yet, then the reply. If `progress` or `sink` cancels, the
// reply so far is returned and the session stays usable.
Reply generate(Session& session, const TextAssets& assets, const Prompt& prompt, const GenerationSettings& settings,
               const TextSink& sink = {}, const Progress& progress = {});

}  // namespace tovrin
