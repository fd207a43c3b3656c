#include <algorithm>
#include <chrono>
#include <cmath>
#include <sstream>

#include "cli/commands/runner.h"
#include "cli/json_output.h"
#include "cli/values.h"

namespace tovrin::cli {
namespace {

struct Line {
  size_t number = 0;
  std::string text;
};

// Spaces at the ends of a line count only in a raw prompt.
std::vector<Line> read_prompts(const std::string& path, bool raw, bool has_comments) {
  std::istringstream text(read_text(path));
  std::vector<Line> lines;
  size_t number = 0;
  for (std::string line; std::getline(text, line);) {
    ++number;
    if (has_comments && line.starts_with('#')) continue;
    if (!trimmed(line).empty()) lines.push_back({number, raw ? line : std::string(trimmed(line))});
  }
  if (lines.empty()) fail("{} holds no prompts. Write one on each line", path);
  return lines;
}

// Checks every line, and returns the number of tokens that all their prompts start with.
size_t check_prompts(const std::string& path, const std::vector<Line>& lines, const Prompter& prompter,
                     size_t context) {
  std::optional<std::vector<Token>> shared;
  for (const Line& line : lines) {
    with_subject(fmt::format("{}, line {}", path, line.number), [&] {
      const Prompt prompt = prompter.prompt_for(line.text);
      check_prompt(prompt, context);
      if (!shared) shared = prompt.tokens;
      shared->resize(common_prefix(*shared, prompt.tokens));
    });
  }
  return shared->size();
}

class Summary {
 public:
  void add(const Reply& reply, double milliseconds) {
    latencies_.push_back(milliseconds);
    total_.reused_tokens += reply.reused_tokens;
    total_.processed_tokens += reply.processed_tokens;
    total_.generated_tokens += reply.generated_tokens;
    total_.prompt_seconds += reply.prompt_seconds;
    total_.generation_seconds += reply.generation_seconds;
    if (trimmed(reply.text).empty()) ++empty_;
    if (reply.finish_reason == FinishReason::kLoop) ++looped_;
    if (reply.finish_reason == FinishReason::kLength) ++limited_;
  }

  void report(Console& console, bool with_speeds) {
    if (latencies_.empty()) return;
    std::ranges::sort(latencies_);
    if (with_speeds) console.note(speed_line(total_, latencies_.size()));
    console.note(fmt::format(
        "replies: {}\nlatency: median {:.1f} ms, p95 {:.1f} ms\nempty: {}, looped: {}, hit the limit: {}",
        latencies_.size(), percentile(0.5), percentile(0.95), share(empty_), share(looped_), share(limited_)));
  }

 private:
  // Interpolates between neighbours, as NumPy does.
  double percentile(double fraction) const {
    const double rank = fraction * static_cast<double>(latencies_.size() - 1);
    const double below = latencies_[static_cast<size_t>(std::floor(rank))];
    const double above = latencies_[static_cast<size_t>(std::ceil(rank))];
    return std::lerp(below, above, rank - std::floor(rank));
  }

  std::string share(size_t count) const {
    return fmt::format("{} ({:.1f}%)", count,
                       100 * static_cast<double>(count) / static_cast<double>(latencies_.size()));
  }

  std::vector<double> latencies_;
  Reply total_;
  size_t empty_ = 0;
  size_t looped_ = 0;
  size_t limited_ = 0;
};

std::string json_line(const Line& line, const Reply& reply, double milliseconds) {
  Json json;
  json["prompt"] = line.text;
  json["reply"] = reply.text;
  json["finish_reason"] = finish_reason_name(reply.finish_reason);
  json["milliseconds"] = std::round(milliseconds * 1000) / 1000;
  json["reused_tokens"] = reply.reused_tokens;
  json["processed_tokens"] = reply.processed_tokens;
  json["generated_tokens"] = reply.generated_tokens;
  return to_text(json) + '\n';
}

}  // namespace

void answer_prompts(const RunFlags& flags, Console& console) {
  const std::vector<Line> lines = read_prompts(*flags.prompts, flags.raw, flags.like_llm_demo);
  size_t shared_tokens = 0;
  Runner runner(flags, console, [&](const Prompter& prompter, size_t context) {
    shared_tokens = check_prompts(*flags.prompts, lines, prompter, context);
  });

  const bool as_json = flags.format == "jsonl";
  Summary summary;
  for (const Line& line : lines) {
    if (!as_json && !flags.like_llm_demo) console.print(fmt::format("> {}\n", line.text));
    const auto start = std::chrono::steady_clock::now();
    Prompt prompt = runner.prompter().prompt_for(line.text);
    prompt.shared_tokens = shared_tokens;
    const Reply reply = runner.reply(prompt, !as_json);
    const std::chrono::duration<double, std::milli> latency = std::chrono::steady_clock::now() - start;
    console.print(as_json ? json_line(line, reply, latency.count()) : flags.like_llm_demo ? "\n" : "\n\n");
    if (reply.finish_reason == FinishReason::kCancelled) {
      summary.report(console, flags.like_llm_demo);
      throw Cancelled();
    }
    summary.add(reply, latency.count());
  }
  summary.report(console, flags.like_llm_demo);
}

}  // namespace tovrin::cli
