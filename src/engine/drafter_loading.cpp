#include "engine/drafter_loading.h"

#include <algorithm>

#include "base/string_utils.h"
#include "formats/prediction_block.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin {
namespace {

constexpr size_t kMostDrafts = 2;  // at a time. With more replies in a step, there are no cheap rows left for guesses
constexpr size_t kMostDraftRows = 256;
constexpr size_t kBlockContext = 2048;

// A model that is split has filled its GPU, so its drafter goes to the CPU.
PlannedModel plan_beside(const Checkpoint& checkpoint, const Plan& target, ModelOptions options, size_t context) {
  const Plan& neighbour = target.host ? *target.host : target;
  if (!options.device.starts_with(neighbour.device.backend)) options.device = neighbour.device.backend;
  options.gpu_layers.reset();
  options.threads = target.device.gpu ? options.threads : target.device.threads;
  options.memory_bytes = neighbour.spare_bytes();
  options.context = context;
  options.batch = std::min(target.limits.batch, kMostDraftRows);
  options.outputs = Drafter::kMostGuesses;
  options.sequences = std::min(target.limits.sequences, kMostDrafts);
  options.contexts = 0;
  options.may_cut_steps = true;
  return {checkpoint, options};
}

// Families add control tokens from size to size.
void check_draft_tokenizer(const Tokenizer& draft, const Tokenizer& target) {
  const size_t shared = std::min(draft.size(), target.size());
  size_t different = 0;
  for (Token token = 0; static_cast<size_t>(token) < shared; ++token) {
    if (draft.piece(token) != target.piece(token)) ++different;
  }
  if (different > shared / 100) {
    fail("{} of its tokens differ from the model's. Choose a smaller model of the same family", different);
  }
}

}  // namespace

std::shared_ptr<Drafter> load_draft_model(const Checkpoint& draft, const Model& target, const ModelOptions& options,
                                          const Progress& progress) {
  // A shorter context only ends the drafts sooner.
  constexpr size_t kLeastContext = 4096;
  PlannedModel planned = plan_beside(draft, target.plan(), options, target.plan().limits.context);
  for (size_t& context = planned.request.limits.context;
       (!planned.plan.fits() || planned.plan.host) && context > kLeastContext;) {
    context = std::max(context / 2, kLeastContext);
    planned.replan();
  }
  return std::make_shared<Drafter>(std::make_shared<Model>(std::move(planned), progress), target, options.notify);
}

std::shared_ptr<Drafter> load_prediction_block(const Checkpoint& checkpoint, const Model& target,
                                               const ModelOptions& options, const Progress& progress) {
  if (!checkpoint.read_prediction_block || target.plan().limits.outputs < 2) return nullptr;
  try {
    Checkpoint block = prediction_block(checkpoint);
    quantize_matrices(block, WeightFormat::Q8_0);  // A guess need not be exact.
    PlannedModel planned = plan_beside(block, target.plan(), options, kBlockContext);
    const Plan& plan = planned.plan;
    if (target.plan().pack || !plan.fits() || plan.host || plan.pack ||
        plan.memory.total_bytes() > plan.spare_bytes()) {
      fail("too little memory is free for its {}", format_bytes(plan.memory.total_bytes()));
    }
    return std::make_shared<Drafter>(std::make_shared<Model>(std::move(planned), progress), target, options.notify);
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    if (options.notify) options.notify(fmt::format("the model's prediction block is not used: {}", error.what()));
    return nullptr;
  }
}

void prepare_speculation(GenerationSettings& settings, const Speculation& wanted, const Checkpoint& checkpoint,
                         const Model& model, const Tokenizer& tokenizer, const ModelOptions& options,
                         const Progress& progress) {
  settings.speculate = wanted.mode != Speculation::Mode::kOff;
  if (wanted.mode != Speculation::Mode::kAuto) return;
  if (wanted.draft_model.empty()) {
    settings.drafter = load_prediction_block(checkpoint, model, options, progress);
    return;
  }
  with_subject("the draft model", [&] {
    check_draft_tokenizer(*open_text_assets(wanted.draft_model).tokenizer, tokenizer);
    settings.drafter = load_draft_model(open_checkpoint(wanted.draft_model), model, options, progress);
  });
}

}  // namespace tovrin
