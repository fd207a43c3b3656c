#include "engine/perplexity.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "cli/model_flags.h"
#include "cli/text_input.h"
#include "cli/values.h"
#include "formats/vocabulary_check.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin::cli {
namespace {

struct PerplexityFlags {
  ModelFlags model;
  std::string against;
  std::string file;
  size_t chunks = SIZE_MAX;
};

struct ScoredModel {
  Checkpoint checkpoint;
  std::shared_ptr<const Tokenizer> tokenizer;
  ModelOptions options;
};

ScoredModel open_for_scoring(ModelFlags flags, const Chunking& chunking, Console& console) {
  flags.options.context = chunking.length;
  flags.options.batch = std::min(flags.options.batch, chunking.length);
  flags.options.outputs = std::min(flags.options.batch, chunking.scored());
  const std::filesystem::path path = locate_model(flags.name, ModelParts::kAll, console);
  return {open_model(path, flags, console), open_text(path, flags.name, flags.side_files).tokenizer, flags.options};
}

std::shared_ptr<Model> load_for_scoring(const ScoredModel& model, Console& console) {
  PlannedModel planned = plan_model(model.checkpoint, model.options, console);
  check_vocabulary_size(model.tokenizer->size(), model.checkpoint);
  return load_model(std::move(planned), console.progress(), console);
}

// The base is the yardstick, so it keeps its own weights and the finer cache.
ModelFlags base_flags(const PerplexityFlags& flags) {
  ModelFlags base{.name = flags.against, .options = flags.model.options};
  base.options.key_format = base.options.value_format = WeightFormat::F16;
  if (base.name == flags.model.name) base.side_files = flags.model.side_files;
  return base;
}

// As llama-perplexity reads it: the exact bytes, less one line feed at the end.
std::vector<Token> whole_chunks_of(std::string text, const Tokenizer& tokenizer, const PerplexityFlags& flags,
                                   size_t length) {
  if (text.ends_with('\n')) text.pop_back();
  std::vector<Token> tokens = tokenizer.encode(text, {});
  if (tokens.size() < length) {
    fail("{} has {} tokens, but a chunk takes {}. Give a longer text, or a smaller -c", flags.file, tokens.size(),
         length);
  }
  tokens.resize(std::min(tokens.size() / length, flags.chunks) * length);
  return tokens;
}

[[noreturn]] void fail_other_vocabulary(const PerplexityFlags& flags) {
  fail("{} and {} have different vocabularies, so their predictions cannot be compared", flags.model.name,
       flags.against);
}

struct Estimate {
  double mean = 0;
  double error = 0;  // the mean's standard error
};

template <typename Value>
Estimate estimate_of(std::span<const TokenScore> scores, Value value) {
  const auto count = static_cast<double>(scores.size());
  double mean = 0;
  for (const TokenScore& score : scores) mean += std::invoke(value, score) / count;
  double variance = 0;
  for (const TokenScore& score : scores) variance += std::pow(std::invoke(value, score) - mean, 2) / count;
  return {mean, std::sqrt(variance / std::max(count - 1, 1.0))};
}

std::string perplexity_text(Estimate loss) {
  return fmt::format("{:.4f} +/- {:.5f}", std::exp(loss.mean), std::exp(loss.mean) * loss.error);
}

std::string comparison_text(std::vector<TokenScore> scores) {
  const Estimate base_loss = estimate_of(scores, &TokenScore::base_loss);
  const Estimate divergence = estimate_of(scores, &TokenScore::divergence);
  const Estimate same_top = estimate_of(scores, &TokenScore::same_top);
  std::ranges::sort(scores, {}, &TokenScore::divergence);
  const auto percentile = [&](size_t percent) { return scores[(scores.size() - 1) * percent / 100].divergence; };
  return fmt::format(
      "PPL(base) = {}\nKLD = {:.6f} +/- {:.6f}\nKLD(median) = {:.6f}\nKLD(99%) = {:.6f}\nKLD(max) = {:.6f}\n"
      "Same top token = {:.2f}%\n",
      perplexity_text(base_loss), divergence.mean, divergence.error, percentile(50), percentile(99), percentile(100),
      100 * same_top.mean);
}

void measure_perplexity(const PerplexityFlags& flags, Console& console) {
  require_model_name(flags.model.name);
  if (flags.file.empty()) throw UsageError("perplexity needs a text: -f FILE");
  Chunking chunking;
  if (flags.model.options.context > 0) chunking.length = flags.model.options.context;
  if (chunking.length < 3) throw UsageError("-c must be at least 3, or no token is scored");

  std::string text = read_bytes(flags.file);
  const ScoredModel subject = open_for_scoring(flags.model, chunking, console);
  const std::vector<Token> tokens = whole_chunks_of(std::move(text), *subject.tokenizer, flags, chunking.length);
  if (const std::vector<Token> start = subject.tokenizer->encode("", {}); !start.empty()) chunking.bos = start.front();

  std::shared_ptr<Model> base;
  if (!flags.against.empty()) {
    const ScoredModel other = open_for_scoring(base_flags(flags), chunking, console);
    const auto means_the_same = [&](Token id) { return subject.tokenizer->piece(id) == other.tokenizer->piece(id); };
    if (!std::ranges::all_of(tokens, means_the_same)) fail_other_vocabulary(flags);
    base = load_for_scoring(other, console);
  }
  const std::shared_ptr<Model> model = load_for_scoring(subject, console);
  if (base && base->vocabulary_size() != model->vocabulary_size()) fail_other_vocabulary(flags);

  const Interrupts::Deferral while_a_driver_may_be_at_work(console.interrupts());
  ThreadPool pool(threads_or_default(flags.model.options.threads));
  const std::vector<TokenScore> scores = score_text(model, base, tokens, chunking, pool, console.progress());
  console.note(fmt::format("scored {} tokens, in {} x {} of text", scores.size(), tokens.size() / chunking.length,
                           chunking.length));
  console.print(fmt::format("PPL = {}\n", perplexity_text(estimate_of(scores, &TokenScore::loss))));
  if (base) console.print(comparison_text(scores));
}

}  // namespace

Command perplexity_command() {
  const auto flags = std::make_shared<PerplexityFlags>();
  Command command{"perplexity", "Measure how well a model predicts a text, and how far it is from another",
                  model_flags(flags->model), [flags](Console& console) { measure_perplexity(*flags, console); }};
  command.add({
      {"-f,--file", "FILE", "The text, which is cut into chunks of -c tokens, 512 by default", store(flags->file)},
      {"--chunks", "N", "The most chunks to score; by default, all",
       [flags](const std::string& value) {
         flags->chunks = value == "-1" ? SIZE_MAX : parse_count(value, 1, kMaxTokens);
       }},
      {"--against", "MODEL", "Also give the KL divergence from this model", store(flags->against)},
  });
  return command;
}

}  // namespace tovrin::cli
