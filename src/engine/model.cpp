#include "engine/model.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "backends/relay_executor.h"
#include "backends/split_executor.h"
#include "base/error.h"
#include "engine/image_encoding.h"
#include "engine/profile.h"
#include "engine/session.h"
#include "engine/tripwire.h"
#include "plan/kernel_check.h"

namespace tovrin {
namespace {

// After so many failures, the GPU is given up whichever kernel was at fault.
constexpr size_t kMostDemotions = 2;

// More get a step of their own, or guesses that keep failing would repeat ever more.
constexpr size_t kMostRepeatedRows = 16;

std::vector<size_t> kernels_of(const Graph& graph, const Plan& plan, const Op& op, const Batch& batch) {
  std::vector<std::optional<WeightFormat>> formats{std::nullopt};
  for (const MatrixId matrix : op.matrices()) formats.emplace_back(graph.matrices[matrix].format);
  const size_t rows = batch.count(graph.values[op.result()].rows);
  std::vector<size_t> ids;
  for (const auto& format : formats) {
    const auto kernel = std::ranges::find_if(plan.kernels.chosen,
                                             [&](const Kernel& row) { return row.handles(op.kind(), format, rows); });
    if (kernel != plan.kernels.chosen.end()) ids.push_back(kernel->id);
  }
  return ids;
}

size_t count_at_end(std::span<const Token> tokens, Token token) {
  const auto other = std::find_if(tokens.rbegin(), tokens.rend(), [&](Token each) { return each != token; });
  return static_cast<size_t>(other - tokens.rbegin());
}

}  // namespace

Model::Model(PlannedModel planned, const Progress& progress) : planned_(std::move(planned)) {
  load(progress);
  planned_.request.limits = plan().limits;  // Sessions rely on them, so every later plan keeps them.
  for (const PoolShape& shape : plan().pools) pools_.emplace_back(shape);
  if (plan().slots > 0) slots_.emplace(PoolShape{.pages = plan().slots});
  lookups_.emplace(graph(), plan());
  batch_.rows.reserve(plan().limits.batch);
  batch_.outputs.reserve(plan().limits.outputs);
}

void Model::load(const Progress& progress) {
  while (!executor_) {
    try {
      while (check_kernels(graph(), *planned_.backend, plan(), progress, planned_.notify)) planned_.replan();
      if (planned_.race(progress)) continue;
      const Backend& backend = *planned_.backend;
      if (!plan().fits()) fail("{}", explain_shortfall(graph(), backend, plan()));
      std::unique_ptr<Executor> executor = plan().host ? load_split(graph(), plan(), backend, *planned_.host, progress)
                                           : plan().relay
                                               ? load_relay(graph(), plan(), backend, *planned_.host, progress)
                                               : backend.load(graph(), plan(), progress);
      executor->tune(progress);
      executor_ = std::move(executor);
    } catch (const KernelError& error) {
      give_way(error.what(), {&error.kernel, 1});
    } catch (const DeviceError& error) {
      give_way(error.what(), {});
    }
  }
}

// Plans without the kernels that may be at fault, or else without the GPU.
void Model::give_way(std::string_view failure, std::span<const size_t> kernels) {
  TOVRIN_ASSERT(planned_.host != nullptr);
  executor_.reset();
  const bool demotes = ++failures_ <= kMostDemotions && !kernels.empty();
  if (planned_.notify) {
    planned_.notify(demotes ? fmt::format("{}. Carrying on without the GPU kernel \"{}\"", failure,
                                          planned_.backend->kernels()[kernels[0]].name)
                            : fmt::format("{}. Carrying on with the CPU", failure));
  }
  if (!demotes) planned_.request.memory_bytes.reset();  // That was the GPU's.
  demotes ? planned_.request.barred_kernels.insert(kernels.begin(), kernels.end()) : planned_.leave_gpu();
  planned_.replan();
}

std::optional<size_t> Model::unwindowed_pool() const {
  const auto pool = std::ranges::find(graph().windows, 0);
  return pool == graph().windows.end() ? std::nullopt
                                       : std::optional(static_cast<size_t>(pool - graph().windows.begin()));
}

Model::Pages Model::pages() const {
  const std::optional<size_t> pool = unwindowed_pool();
  if (!pool) return {};
  return {pools_[*pool].shape().pages, pools_[*pool].shape().pages - pools_[*pool].pages_in_use()};
}

void Model::check(std::span<const Chunk> chunks) const {
  size_t tokens = 0;
  size_t outputs = 0;
  for (const Chunk& chunk : chunks) {
    TOVRIN_ASSERT(&chunk.session->model() == this && chunk.outputs <= chunk.tokens.size());
    TOVRIN_ASSERT(std::ranges::count(chunks, chunk.session, &Chunk::session) == 1);
    chunk.session->check_room(chunk.tokens.size());
    for (const Token token : chunk.tokens) {
      if (is_image(token) ? !images()->find(token) : static_cast<size_t>(token) >= vocabulary_size()) {
        fail("token {} is outside the model's vocabulary of {}", token, vocabulary_size());
      }
    }
    tokens += chunk.tokens.size();
    outputs += chunk.outputs;
  }
  if (tokens > plan().limits.batch || outputs > plan().limits.outputs) {
    fail("a step of {} tokens and {} outputs is more than the {} and {} that the model was loaded for", tokens, outputs,
         plan().limits.batch, plan().limits.outputs);
  }
}

void Model::encode(Image& image, const Progress& progress) {
  if (!image.rows.empty()) return;
  if (image.length > plan().limits.batch) {
    fail("an image needs a step of {} tokens, and this device has room for {}. Use a smaller -c", image.length,
         plan().limits.batch);
  }
  const Checkpoint& checkpoint = *images()->encoder();
  if (!encoder_) encoder_ = load_image_encoder(checkpoint, plan(), planned_.given_options, progress);
  const VisionSettings& vision = checkpoint.settings.vision;
  const Picture picture = resized(decode_picture(image.file), vision.image_side, vision.image_side);
  const auto start = std::chrono::steady_clock::now();
  image.rows = encode_image(encoder_, vision, picture, progress);
  image.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  std::string().swap(image.file);
}

// A chunk may start inside an image, since the state of its earlier rows was made from all of it.
void Model::take_images(const Chunk& chunk, const Progress& progress) {
  for (auto first = chunk.tokens.begin(), end = first; first != chunk.tokens.end(); first = end) {
    end = std::find_if(first, chunk.tokens.end(), [&](Token other) { return other != *first; });
    if (!is_image(*first)) continue;
    const size_t earlier = first == chunk.tokens.begin() ? count_at_end(chunk.session->tokens(), *first) : 0;
    const std::shared_ptr<Image> image = images()->find(*first);
    encode(*image, progress);
    if (earlier + static_cast<size_t>(end - first) != image->length) {
      fail("an image has {} tokens, which must end in one step", image->length);
    }
    if (std::ranges::count(chunk.session->images_, image) == 0) chunk.session->images_.push_back(image);
  }
}

void Model::write_images() {
  if (std::ranges::none_of(batch_.rows, is_image, &Batch::Row::token)) return;
  const size_t width = graph().values[graph().image_rows.value()].width;
  image_rows_.resize(batch_.rows.size() * width);
  for (size_t i = 0; i < batch_.rows.size(); ++i) {
    if (!is_image(batch_.rows[i].token)) continue;
    const std::shared_ptr<Image> image = images()->find(batch_.rows[i].token);
    std::copy_n(&image->rows[(image->length - 1 - batch_.rows[i].sees_ahead) * width], width, &image_rows_[i * width]);
  }
  executor_->write(*graph().image_rows, image_rows_);
}

void Model::run_ops(std::span<const Op> ops) {
  if (profile_) return profile_->run(*executor_, batch_, ops);
  executor_->run(batch_, ops);
}

// `repeated` are the session's tokens that its state stands before.
void Model::add_rows(std::span<const Token> repeated, const Chunk& chunk) {
  Sequence& sequence = chunk.session->sequence_;
  const size_t count = repeated.size() + chunk.tokens.size();
  sequence.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    if (i + chunk.outputs >= count) batch_.outputs.push_back(batch_.rows.size());
    const Token token = i < repeated.size() ? repeated[i] : chunk.tokens[i - repeated.size()];
    batch_.rows.push_back({token, sequence.length() + i, &sequence});
  }
  const std::span<Batch::Row> rows = std::span(batch_.rows).last(count);
  for (size_t i = count; i-- > 1;) {
    if (graph().is_encoder || (is_image(rows[i].token) && rows[i].token == rows[i - 1].token))
      rows[i - 1].sees_ahead = rows[i].sees_ahead + 1;
  }
  if (!graph().input) return;
  if (chunk.inputs.size() != batch_.rows.size() * graph().values[*graph().input].width) {
    fail("the model needs an input row for each token of a step");
  }
  executor_->write(*graph().input, chunk.inputs);
}

void Model::run(std::span<const Chunk> chunks, const Progress& progress) {
  lookups_->write_rows(batch_, *executor_);
  write_images();
  const std::vector<Op>& ops = graph().ops;
  for (auto first = ops.begin(), last = ops.end(); first != ops.end(); first = last) {
    if (progress) {
      progress(graph().is_encoder ? "looking at the image" : "reading the prompt",
               static_cast<uint64_t>(first - ops.begin()), ops.size());
      last = std::find_if(first, ops.end(), [&](const Op& op) { return op.layer != first->layer; });
    }
    run_ops({first, last});
  }
  for (const Chunk& chunk : chunks) {
    if (chunk.meanwhile) chunk.meanwhile();
  }
  check_finite(graph(), *executor_, batch_);
}

// The state may stand before the session's last token: at an earlier slot after part of a chunk was committed, and at
// the start after a failure. Returns how many tokens it leaves to the coming step, which has `spare_rows` for them.
size_t Model::catch_up(Session& session, size_t spare_rows, const Progress& progress) {
  if (std::exchange(session.failures_seen_, failures_) != failures_) session.sequence_.rewind(0);
  for (;;) {
    const std::span<const Token> rest = session.tokens().subspan(session.sequence_.length());
    if (rest.size() <= std::min(spare_rows, kMostRepeatedRows)) return rest.size();
    std::vector<Token> whole(rest.begin(), rest.end());
    if (const Token last = rest.back(); is_image(last)) {  // The session may end inside it, and its rows see the rest.
      whole.insert(whole.end(), images()->find(last)->length - count_at_end(session.tokens(), last), last);
    }
    const Chunk chunk{&session, std::span(whole).first(without_cutting_an_image(whole, plan().limits.batch))};
    batch_.rows.clear();
    batch_.outputs.clear();
    add_rows({}, chunk);
    run({}, progress);
    session.sequence_.commit(std::min(chunk.tokens.size(), rest.size()));
  }
}

std::span<const float> Model::try_step(std::span<const Chunk> chunks, const Progress& progress) {
  size_t spare_rows = plan().limits.batch;
  for (const Chunk& chunk : chunks) spare_rows -= chunk.tokens.size();
  for (const Chunk& chunk : chunks) spare_rows -= catch_up(*chunk.session, spare_rows, progress);
  const auto start = std::chrono::steady_clock::now();
  batch_.rows.clear();
  batch_.outputs.clear();
  for (const Chunk& chunk : chunks) add_rows(chunk.session->tokens().subspan(chunk.session->sequence_.length()), chunk);
  hidden_.clear();
  run(chunks, progress);
  const std::span<const float> logits = executor_->read(batch_, graph().logits);
  if (batch_.outputs.size() == batch_.rows.size()) {
    step_costs_.record(batch_.rows.size(),
                       std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  for (const Chunk& chunk : chunks) chunk.session->tentative_.assign(chunk.tokens.begin(), chunk.tokens.end());
  return logits;
}

std::span<const float> Model::step(std::span<const Chunk> chunks, const Progress& progress) {
  check(chunks);
  for (const Chunk& chunk : chunks) {
    chunk.session->tentative_.clear();
    take_images(chunk, progress);
  }
  for (;;) {
    load(progress);
    try {
      return try_step(chunks, progress);
    } catch (const NotFinite& error) {
      if (!plan().device.gpu) throw;
      const std::string place = error.op != nullptr ? ", starting in " + graph().describe(*error.op) : "";
      give_way("the GPU's results are NaN or infinite" + place,
               error.op != nullptr ? kernels_of(graph(), plan(), *error.op, batch_) : std::vector<size_t>());
    } catch (const KernelError& error) {
      give_way(error.what(), {&error.kernel, 1});
    } catch (const DeviceError& error) {
      give_way(error.what(), {});
    }
  }
}

std::span<const float> Model::hidden() {
  if (!hidden_.empty()) return hidden_;
  const Norm& norm = graph().hidden_norm;
  if (hidden_gains_.empty()) hidden_gains_ = read_floats(graph().vectors[norm.gain]);
  const size_t width = hidden_gains_.size();
  for (std::span<const float> rows = executor_->read(batch_, graph().hidden); !rows.empty();
       rows = rows.subspan(width)) {
    const float squares =
        std::inner_product(rows.begin(), rows.begin() + std::ssize(hidden_gains_), rows.begin(), 0.0F);
    const float scale = 1 / std::sqrt(squares / static_cast<float>(width) + norm.epsilon);
    for (size_t i = 0; i < width; ++i) hidden_.push_back(rows[i] * scale * hidden_gains_[i]);
  }
  return hidden_;
}

}  // namespace tovrin
