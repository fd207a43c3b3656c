#include "server/metrics.h"

#include "base/string_utils.h"

namespace tovrin::server {

void Metrics::count_response(int status) {
  const std::lock_guard lock(mutex_);
  ++responses_[status];
}

void Metrics::count_reply(std::string_view reason) {
  const std::lock_guard lock(mutex_);
  ++replies_[reason];
}

std::string Metrics::text(const std::optional<ModelStore::Loaded>& model) const {
  std::string lines;
  const auto declare = [&](std::string_view name, std::string_view help) {
    lines += fmt::format("# HELP tovrin_{0} {1}\n# TYPE tovrin_{0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : "gauge");
  };
  const auto add_each = [&](std::string_view name, std::string_view help, std::string_view label, const auto& counts) {
    declare(name, help);
    const std::lock_guard lock(mutex_);
    for (const auto& [key, count] : counts)
      lines += fmt::format("tovrin_{}{{{}=\"{}\"}} {}\n", name, label, key, count);
  };
  add_each("responses_total", "HTTP responses.", "status", responses_);
  add_each("replies_total", "Replies that have ended.", "reason", replies_);
  if (!model) return lines;

  const std::string label = replaced(replaced(replaced(model->name, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n");
  const auto add = [&](std::string_view name, std::string_view help, auto value) {
    declare(name, help);
    lines += fmt::format("tovrin_{}{{model=\"{}\"}} {}\n", name, label, value);
  };
  const Scheduler::Statistics& now = model->statistics;
  add("requests_running", "Requests that are reading their prompt or replying.", now.running);
  add("requests_waiting", "Requests in the queue.", now.waiting);
  add("state_used_ratio", "The share of attention state in use, with what is kept for reuse.", now.state_in_use);
  add("steps_total", "Steps of the model.", now.steps);
  add("busy_seconds_total", "Time in those steps.", now.busy_seconds);
  add("reused_tokens_total", "Prompt tokens that were found in the cache.", now.reused_tokens);
  add("processed_tokens_total", "Prompt tokens that were run through the model.", now.processed_tokens);
  add("generated_tokens_total", "Tokens of replies.", now.generated_tokens);
  add("drafted_tokens_total", "Tokens that speculation proposed.", now.drafted_tokens);
  add("accepted_tokens_total", "Those of them that were right.", now.accepted_tokens);
  add("preemptions_total", "Times that a reply gave up its state, to be computed again.", now.preemptions);
  return lines;
}

}  // namespace tovrin::server
