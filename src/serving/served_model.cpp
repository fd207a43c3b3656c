#include "serving/served_model.h"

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

}  // namespace tovrin
