#include "engine/scheduler.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/arithmetic.h"

namespace tovrin {
namespace {

constexpr size_t kMostDefaultSequences = 8;

// While replies are running, prompts get about this much of each step, but enough rows for the kernels for many.
constexpr double kPromptSeconds = 0.4;
constexpr size_t kLeastPromptRows = 32;

size_t whole_pages(size_t position) { return position / kPageTokens * kPageTokens; }

double now_in_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

// The context is chosen as for one reply. Half of the memory that is then spare goes to further contexts.
PlannedModel plan_for_many(const Checkpoint& checkpoint, ModelOptions options) {
  const bool may_halve = options.sequences == 0;
  if (may_halve) options.sequences = kMostDefaultSequences;
  options.outputs = options.sequences + Speculator::kMostGuesses;
  options.contexts = 1;
  options.may_cut_steps = true;
  PlannedModel planned(checkpoint, options);
  StepLimits& limits = planned.request.limits;
  while (may_halve && !planned.plan.fits() && limits.sequences > 1) {
    limits.sequences /= 2;
    planned.replan();
  }
  const Plan least = planned.plan;
  if (!least.fits() || least.pack || least.host) return planned;

  const uint64_t spare_bytes = least.spare_bytes() - std::min(least.spare_bytes(), planned.request.kept_bytes);
  const uint64_t most_bytes = least.memory.total_bytes() + spare_bytes / 2;
  const Backend& backend = *planned.backend;
  const auto has_room_for = [&](size_t contexts) {
    StepLimits more = least.limits;
    more.contexts = contexts;
    const Plan plan = plan_probe(planned.graph, backend, more, least.kernels.chosen);
    return plan.fits() && plan.memory.total_bytes() <= most_bytes;
  };
  limits = least.limits;
  for (limits.contexts = limits.sequences; limits.contexts > 1 && !has_room_for(limits.contexts);) limits.contexts /= 2;
  planned.replan();
  return planned;
}

struct Scheduler::Task {
  std::weak_ptr<Job> job;
  Prompt prompt;  // which gains the reply so far if the task gives way
  GenerationSettings settings;
  std::optional<Generation> generation;  // from its first admission
  Session* session = nullptr;            // while it runs
  bool is_suspect = false;               // of a step that failed, and so runs alone
  Reply reply;
  double started_at = 0;
  double first_token_at = 0;

  size_t unread_tokens() const {
    return std::max(prompt.tokens.size(), session->tokens().size()) - session->tokens().size();
  }
  size_t length() const { return std::max(prompt.tokens.size(), session != nullptr ? session->tokens().size() : 0); }

  std::shared_ptr<Image> unencoded_image() const {
    const auto image = std::ranges::find_if(prompt.images, [](const auto& each) { return each->rows.empty(); });
    return image == prompt.images.end() ? nullptr : *image;
  }

  // How much of the prompt to read next: up to `rows`, or up to `most_rows` to finish an image.
  size_t readable_tokens(size_t rows, size_t most_rows) const {
    std::span<const Token> unread = std::span(prompt.tokens).last(unread_tokens());
    if (const auto image = unencoded_image()) unread = {unread.begin(), std::ranges::find(unread, image->token)};
    while (rows > 0 && rows < most_rows && !unread.empty() && without_cutting_an_image(unread, rows) == 0) ++rows;
    return without_cutting_an_image(unread, rows);
  }

  bool is_cancelled() const {
    const std::shared_ptr<Job> reader = job.lock();
    return !reader || reader->is_cancelled();
  }
};

Scheduler::Scheduler(std::shared_ptr<Model> model, std::shared_ptr<const TextAssets> assets, size_t most_waiting)
    : model_(warmed_up(std::move(model))),
      assets_(std::move(assets)),
      limits_(model_->plan().limits),
      vocabulary_size_(model_->vocabulary_size()),
      most_waiting_(most_waiting),
      sessions_(model_),
      thread_([this] { work(); }) {}

Scheduler::~Scheduler() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  woken_.notify_all();
  thread_.join();
}

std::shared_ptr<Job> Scheduler::submit(Prompt prompt, const GenerationSettings& settings) {
  const Generation checks_the_settings(*assets_, prompt, settings, vocabulary_size_, limits_.context);
  for (const Token token : prompt.tokens) {
    if (is_image(token) ? prompt.images.empty() : static_cast<size_t>(token) >= vocabulary_size_) {
      fail("token {} is outside the model's vocabulary of {}", token, vocabulary_size_);
    }
  }
  if (prompt.shared_tokens == 0) prompt.shared_tokens = prompt.tokens.size();
  auto job = std::make_shared<Job>();
  auto task = std::make_unique<Task>(job, std::move(prompt), settings);
  const std::scoped_lock lock(mutex_);
  if (published_.running + published_.waiting + arrivals_.size() >= limits_.sequences + most_waiting_) {
    throw QueueFull(fmt::format("{} requests are waiting already. Try again later", most_waiting_));
  }
  arrivals_.push_back(std::move(task));
  woken_.notify_all();
  return job;
}

void Scheduler::lend_session(const std::function<void(Session&)>& work, const Progress& progress) {
  Session* session = nullptr;
  ++borrowers_;
  const std::shared_ptr<void> loan(nullptr, [&](void* /*nothing*/) {
    if (session != nullptr) sessions_.give_back(*session);
    const std::scoped_lock lock(mutex_);
    if (session != nullptr) is_lent_ = false;
    --borrowers_;
    woken_.notify_all();
  });
  while (session == nullptr) {
    if (progress) progress("waiting for replies", 0, 0);
    std::unique_lock lock(mutex_);
    if (!woken_.wait_for(lock, std::chrono::milliseconds(50), [&] { return is_resting_ && !is_lent_; })) continue;
    while (sessions_.forget_oldest()) {
    }
    session = &sessions_.take({});
    is_lent_ = true;
  }
  work(*session);
}

Scheduler::Statistics Scheduler::statistics() const {
  const std::scoped_lock lock(mutex_);
  Statistics statistics = published_;
  statistics.waiting += arrivals_.size();
  return statistics;
}

void Scheduler::work() {
  while (!take_turn()) encode_next_image();
}

// Returns whether it was the last.
bool Scheduler::take_turn() {
  const bool is_last = take_arrivals();
  drop_cancelled();
  admit();
  do {
    fill_step();
  } while (!make_room());
  publish_statistics();
  if (!chunks_.empty()) run_step();
  return is_last;
}

void Scheduler::encode_next_image() {
  const auto oldest =
      std::ranges::find_if(running_, [](const auto& task) { return task->unencoded_image() != nullptr; });
  if (oldest == running_.end()) return;
  const std::shared_ptr<Image> image = (*oldest)->unencoded_image();
  const auto needs_it = [&](const std::unique_ptr<Task>& task) {
    return !task->is_cancelled() && std::ranges::count(task->prompt.images, image) > 0;
  };
  double last_turn_at = now_in_seconds();
  try {
    model_->encode(*image, [&](std::string_view, uint64_t, uint64_t) {
      if (is_closing_ || std::ranges::none_of(running_, needs_it)) throw Cancelled();
      if (now_in_seconds() < last_turn_at + kPromptSeconds) return;
      take_turn();
      last_turn_at = now_in_seconds();
    });
  } catch (const Cancelled&) {
    return;
  } catch (...) {
    std::erase_if(running_, [&](const std::unique_ptr<Task>& task) {
      if (!needs_it(task)) return false;
      if (const std::shared_ptr<Job> job = task->job.lock()) job->fail(std::current_exception());
      sessions_.give_back(*task->session);
      return true;
    });
    publish_statistics();
  }
}

void Scheduler::publish_statistics() {
  const Model::Pages pages = model_->pages();
  counts_.waiting = waiting_.size();
  counts_.running = running_.size();
  counts_.state_in_use = static_cast<double>(pages.total - pages.free) / static_cast<double>(pages.total);
  const std::scoped_lock lock(mutex_);
  published_ = counts_;
}

// Sleeps while there is nothing to do. Returns whether the scheduler is closing.
bool Scheduler::take_arrivals() {
  std::unique_lock lock(mutex_);
  is_resting_ = running_.empty();
  if (is_resting_ && borrowers_ > 0) woken_.notify_all();
  woken_.wait(lock, [&] {
    return is_closing_ || !is_resting_ || (borrowers_ == 0 && !(arrivals_.empty() && waiting_.empty()));
  });
  is_resting_ = false;
  published_.waiting += arrivals_.size();
  std::ranges::move(arrivals_, std::back_inserter(waiting_));
  arrivals_.clear();
  return is_closing_;
}

void Scheduler::drop_cancelled() {
  const auto ends = [&](const std::unique_ptr<Task>& task) {
    if (!is_closing_ && !task->is_cancelled()) return false;
    task->reply.finish_reason = FinishReason::kCancelled;
    if (task->session != nullptr) sessions_.give_back(*task->session);
    if (const std::shared_ptr<Job> job = task->job.lock()) job->publish({.reply = std::move(task->reply)});
    return true;
  };
  std::erase_if(running_, ends);
  std::erase_if(waiting_, ends);
}

// Whether a running task is about to compute more of this prompt than any state holds now. It then keeps that state.
bool Scheduler::is_worth_a_wait(const Task& task) {
  const std::span<const Token> tokens = task.prompt.tokens;
  for (const std::unique_ptr<Task>& other : running_) {
    const size_t shared = whole_pages(std::min(common_prefix(other->prompt.tokens, tokens), tokens.size() - 1));
    const size_t done = other->session->tokens().size();
    if (shared <= done || shared <= sessions_.available(tokens)) continue;
    other->session->snapshot(shared - done);
    return true;
  }
  return false;
}

// In order of arrival, while the state could hold every prompt and a page of each reply even if none were shared.
void Scheduler::admit() {
  const auto pages_of = [](const Task& task) { return ceil_div(task.length(), kPageTokens) + 1; };
  while (borrowers_ == 0 && !waiting_.empty() && sessions_.has_idle() && running_.size() < limits_.outputs) {
    Task& task = *waiting_.front();
    size_t pages = pages_of(task);
    for (const std::unique_ptr<Task>& other : running_) pages += pages_of(*other);
    if (!running_.empty() &&
        (pages > model_->pages().total || task.is_suspect || running_.front()->is_suspect || is_worth_a_wait(task))) {
      return;
    }

    const size_t in_common = sessions_.longest_common_prefix(task.prompt.tokens);
    Session& session = *(task.session = &sessions_.take(task.prompt.tokens));
    const size_t reused = session.tokens().size();
    // Others can start only from whole pages, and are likely to where this prompt parts from one of theirs.
    for (const size_t fork : {whole_pages(in_common), whole_pages(task.prompt.tokens_before_question)}) {
      if (fork >= reused && fork < task.prompt.tokens.size()) session.snapshot(fork - reused);
    }
    plan_snapshots(session, task.prompt);
    if (!task.generation) {
      task.generation.emplace(*assets_, task.prompt, task.settings, vocabulary_size_, limits_.context);
      task.reply.reused_tokens = reused;
      task.started_at = now_in_seconds();
      counts_.reused_tokens += reused;
    }
    running_.push_back(std::move(waiting_.front()));
    waiting_.pop_front();
  }
}

void Scheduler::fill_step() {
  chunks_.clear();
  stepping_.clear();
  const auto is_replying = [](const std::unique_ptr<Task>& task) { return task->unread_tokens() == 0; };
  const auto replies = static_cast<size_t>(std::ranges::count_if(running_, is_replying));
  const size_t spare_outputs = replies < running_.size() ? 0 : limits_.outputs - replies;  // no guesses beside a prompt
  StepLoad load{replies, static_cast<double>(replies)};
  for (const std::unique_ptr<Task>& task : running_) {
    if (!is_replying(task)) continue;
    const std::span<const Token> tokens =
        task->generation->next_tokens(model_->step_costs(), load, 1 + spare_outputs - (load.rows - replies));
    chunks_.push_back({task->session, tokens, tokens.size(), [&reply = *task->generation] { reply.prepare(); }});
    stepping_.push_back(task.get());
  }

  size_t most_rows = limits_.batch - load.rows;
  size_t rows = most_rows;
  if (replies > 0) {
    const double affordable = seconds_a_prompt_token_ > 0 ? kPromptSeconds / seconds_a_prompt_token_ : 0;
    rows = std::min(rows, std::max(static_cast<size_t>(std::min<double>(affordable, kMaxBatch)), kLeastPromptRows));
  }
  for (const std::unique_ptr<Task>& task : running_) {
    const size_t unread = task->unread_tokens();
    const size_t count = task->readable_tokens(rows, most_rows);
    if (count == 0) continue;
    chunks_.push_back(
        {task->session, std::span(task->prompt.tokens).last(unread).first(count), count == unread ? 1U : 0U});
    stepping_.push_back(task.get());
    rows -= std::min(rows, count);
    most_rows -= count;
  }
}

// Frees the pages that the step needs. False if a task had to give way, which spoils the step.
bool Scheduler::make_room() {
  size_t needed = 0;
  for (const Chunk& chunk : chunks_) needed += chunk.session->pages_for(chunk.tokens.size());
  while (needed > model_->pages().free) {
    if (sessions_.forget_oldest()) continue;
    TOVRIN_ASSERT(running_.size() > 1);  // One alone has a whole context.
    give_way();
    return false;
  }
  return true;
}

// The newest task goes to the head of the queue. Its session stays as it is for as long as there is room.
void Scheduler::give_way() {
  Task& task = *running_.back();
  if (task.unread_tokens() == 0) {
    const std::span<const Token> held = task.session->tokens();
    task.prompt.tokens.assign(held.begin(), held.end());
    task.prompt.tokens.push_back(task.generation->last_token());
  }
  sessions_.give_back(*std::exchange(task.session, nullptr));
  waiting_.push_front(std::move(running_.back()));
  running_.pop_back();
  ++counts_.preemptions;
}

void Scheduler::run_step() {
  size_t rows = 0;
  for (const Chunk& chunk : chunks_) rows += chunk.tokens.size();
  const auto stop_if_unwanted = [&](std::string_view, uint64_t, uint64_t) {
    if (is_closing_ || std::ranges::all_of(stepping_, &Task::is_cancelled)) throw Cancelled();
  };
  const double start = now_in_seconds();
  try {
    std::span<const float> logits =
        model_->step(chunks_, rows > limits_.outputs ? Progress(std::cref(stop_if_unwanted)) : Progress());
    if (rows >= kLeastPromptRows) seconds_a_prompt_token_ = (now_in_seconds() - start) / static_cast<double>(rows);
    for (size_t i = 0; i < chunks_.size(); ++i) {
      take_logits(*stepping_[i], chunks_[i], logits.first(chunks_[i].outputs * vocabulary_size_));
      logits = logits.subspan(chunks_[i].outputs * vocabulary_size_);
    }
    for (size_t i = 0, row = 0; i < chunks_.size(); row += chunks_[i++].outputs) {
      if (chunks_[i].outputs > 0) stepping_[i]->generation->observe(*model_, row);
    }
  } catch (const Cancelled&) {
    return;
  } catch (...) {
    blame(std::current_exception());
  }
  ++counts_.steps;
  counts_.busy_seconds += now_in_seconds() - start;
  retire_finished();
}

void Scheduler::take_logits(Task& task, const Chunk& chunk, std::span<const float> logits) {
  Reply& reply = task.reply;
  const bool is_prompt = task.unread_tokens() > 0;
  if (is_prompt) counts_.processed_tokens += chunk.tokens.size();
  if (logits.empty()) return task.session->commit(chunk.tokens.size());

  const double now = now_in_seconds();
  if (reply.generated_tokens == 0) {
    reply.processed_tokens = task.prompt.tokens.size() - reply.reused_tokens;
    reply.prompt_seconds = now - task.started_at;
    task.first_token_at = now;
  }
  const size_t shown_bytes = reply.text.size();
  const auto shown_scores = std::ssize(reply.scores);
  const size_t earlier_tokens = reply.generated_tokens;
  size_t used = 0;
  try {
    used = task.generation->accept(logits, reply);
  } catch (const Error&) {  // Its grammar has led nowhere, which is no fault of the step.
    if (const std::shared_ptr<Job> job = std::exchange(task.job, {}).lock()) job->fail(std::current_exception());
    task.generation->finish(FinishReason::kCancelled);
    return;
  }
  task.session->commit(is_prompt ? chunk.tokens.size() : used);
  reply.generation_seconds = now - task.first_token_at;
  counts_.generated_tokens += reply.generated_tokens - earlier_tokens;
  counts_.drafted_tokens += chunk.outputs - 1;
  counts_.accepted_tokens += used - 1;
  if (const std::shared_ptr<Job> job = task.job.lock()) {
    job->publish({reply.text.substr(shown_bytes), {reply.scores.begin() + shown_scores, reply.scores.end()}});
  }
}

// The statistics go out first, so that whoever has a whole reply finds it counted.
void Scheduler::retire_finished() {
  const auto finished =
      std::ranges::stable_partition(running_, [](const auto& task) { return !task->generation->finish_reason(); });
  const std::vector<std::unique_ptr<Task>> done(std::move_iterator(finished.begin()),
                                                std::move_iterator(finished.end()));
  running_.erase(finished.begin(), finished.end());
  for (const std::unique_ptr<Task>& task : done) sessions_.give_back(*task->session);
  publish_statistics();
  for (const std::unique_ptr<Task>& task : done) {
    task->reply.finish_reason = *task->generation->finish_reason();
    if (const std::shared_ptr<Job> job = task->job.lock()) job->publish({.reply = std::move(task->reply)});
  }
}

// A task fails only in a step of its own. Those that shared one try again, each alone and with all the state.
void Scheduler::blame(const std::exception_ptr& error) {
  if (running_.size() == 1 && running_.front()->is_suspect) {
    if (const std::shared_ptr<Job> job = running_.front()->job.lock()) job->fail(error);
    sessions_.give_back(*running_.front()->session);
    running_.clear();
  }
  while (!running_.empty()) {
    running_.back()->is_suspect = true;
    give_way();
  }
  while (sessions_.forget_oldest()) {
  }
}

}  // namespace tovrin
