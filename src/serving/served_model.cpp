#include "serving/served_model.h"

#include "formats/vocabulary_check.h"
#include "text/tokenizer/tokenizer.h"

namespace tovrin {

ServedModel::ServedModel(TextAssets text, GenerationSettings defaults)
    : assets(std::make_shared<const TextAssets>(std::move(text))),
      format(ReplyFormat::of(assets->chat_templates)),
      settings(std::move(defaults)),
      grammars(std::make_unique<GrammarCompiler>(assets->tokenizer, assets->stop_tokens)) {
  if (!assets->chat_templates.empty()) chat_template.emplace(assets->chat_templates, assets->special_tokens);
  settings.sampler = assets->sampler;
  settings.max_tokens = assets->chat.max_tokens.value_or(SIZE_MAX);
}

Plan ServedModel::load(const Checkpoint& checkpoint, const ModelOptions& options, const Speculation& speculation,
                       const Progress& progress, size_t most_waiting) {
  check_vocabulary_size(assets->tokenizer->size(), checkpoint);
  const auto model = std::make_shared<Model>(plan_for_many(checkpoint, options), progress);
  prepare_speculation(settings, speculation, checkpoint, *model, *assets->tokenizer, options, progress);
  vocabulary = model->vocabulary_size();
  images = model->images();
  Plan plan = model->plan();
  scheduler = std::make_unique<Scheduler>(model, assets, most_waiting);
  return plan;
}

}  // namespace tovrin
