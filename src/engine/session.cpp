#include "engine/session.h"

#include <algorithm>
#include <chrono>

#include "base/error.h"

namespace tovrin {

size_t common_prefix(std::span<const Token> a, std::span<const Token> b) {
  return static_cast<size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
}

Session::Session(std::shared_ptr<Model> model)
    : model_(std::move(model)),
      sequence_(model_->pools_, model_->plan().limits.context, model_->plan().limits.snapshots,
                model_->slots_ ? &*model_->slots_ : nullptr) {
  tokens_.reserve(model_->plan().limits.context);
  tentative_.reserve(model_->plan().limits.batch);
}

void Session::check_room(size_t count) const {
  const size_t context = model_->plan().limits.context;
  if (tokens_.size() + count > context) {
    fail("{} tokens do not fit the context of {}. Use fewer, or a larger -c", tokens_.size() + count, context);
  }
}

std::span<const float> Session::feed(std::span<const Token> tokens, const Progress& progress) {
  if (tokens.empty()) fail("the prompt has no tokens");
  check_room(tokens.size());
  std::span<const float> logits;
  for (size_t done = 0; done < tokens.size();) {
    // An image that fits no step is refused by it.
    const size_t count =
        std::max<size_t>(without_cutting_an_image(tokens.subspan(done), model_->plan().limits.batch), 1);
    const Chunk chunk{this, tokens.subspan(done, count), done + count == tokens.size() ? 1U : 0U};
    const auto report = [&](std::string_view what, uint64_t ops_done, uint64_t ops) {
      progress(what, done + count * ops_done / std::max<uint64_t>(ops, 1), tokens.size());
    };
    logits = model_->step({&chunk, 1}, progress ? Progress(std::cref(report)) : Progress());
    commit(count);
    done += count;
  }
  return logits;
}

void Session::commit(size_t count) {
  TOVRIN_ASSERT(count <= tentative_.size());
  sequence_.commit(tentative_.empty() ? 0 : tokens_.size() - sequence_.length() + count);
  tokens_.insert(tokens_.end(), tentative_.begin(), tentative_.begin() + static_cast<ptrdiff_t>(count));
  tentative_.clear();
}

size_t Session::rewind(size_t position) {
  position = std::min(position, tokens_.size());
  const bool keeps_state = position >= sequence_.length();
  sequence_.rewind(position);
  tokens_.resize(keeps_state ? position : sequence_.length());
  tentative_.clear();
  release_images();
  return tokens_.size();
}

void Session::release_images() {
  std::erase_if(images_, [&](const auto& image) { return std::ranges::find(tokens_, image->token) == tokens_.end(); });
}

size_t Session::usable_prefix(std::span<const Token> prompt) const {
  return common_prefix(tokens_, prompt.first(std::max<size_t>(prompt.size(), 1) - 1));
}

size_t Session::reuse_prefix(std::span<const Token> prompt) { return rewind(usable_prefix(prompt)); }

size_t Session::reusable(std::span<const Token> prompt) const {
  const size_t position = usable_prefix(prompt);
  return position >= sequence_.length() ? position : sequence_.latest_return(position);
}

size_t Session::forkable(std::span<const Token> prompt) const {
  return failures_seen_ == model_->failures_ ? sequence_.latest_fork(usable_prefix(prompt)) : 0;
}

void Session::fork_from(const Session& source, size_t length) {
  sequence_.fork_from(source.sequence_, length);
  tokens_.assign(source.tokens_.begin(), source.tokens_.begin() + static_cast<ptrdiff_t>(length));
  tentative_.clear();
  images_ = source.images_;
  release_images();
  failures_seen_ = source.failures_seen_;
}

size_t Session::pages_for(size_t count) const {
  const std::optional<size_t> pool = model_->unwindowed_pool();
  return pool ? sequence_.pages_to_reach(*pool, tokens_.size() + count) : 0;
}

void Session::snapshot(size_t ahead) {
  sequence_.snapshot(tokens_.size() + ahead);
  tentative_.clear();
}

std::shared_ptr<Model> warmed_up(std::shared_ptr<Model> model) {
  const Plan& plan = model->plan();
  if (!plan.device.gpu || plan.device.gpu->kind == GpuKind::kSoftware) return model;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  const auto has_time = [&] { return std::chrono::steady_clock::now() < deadline; };
  const StepLimits limits = plan.limits;
  const size_t input_width = model->graph().input ? model->graph().values[*model->graph().input].width : 0;
  const std::vector<Token> tokens(limits.batch);
  const std::vector<float> inputs(limits.batch * input_width, 1);
  Session session(model);
  const auto step = [&](size_t rows, size_t outputs) {
    const Chunk chunk{
        &session, std::span(tokens).first(rows), outputs, {}, std::span(inputs).first(rows * input_width)};
    model->step({&chunk, 1});
  };
  for (const size_t depth : {0, 256, 2048}) {  // past which attention takes other shapes
    if (depth + limits.outputs > limits.context) break;
    while (session.tokens().size() < depth && has_time()) {
      const size_t rows = std::min({depth - session.tokens().size(), limits.batch, size_t{128}});
      step(rows, 0);
      session.commit(rows);
    }
    for (size_t rows = 1; rows <= limits.outputs && has_time(); ++rows) step(rows, rows);
  }
  model->forget_step_costs();
  return model;
}

}  // namespace tovrin
