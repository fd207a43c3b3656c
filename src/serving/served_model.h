#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/drafter_loading.h"
#include "engine/scheduler.h"
#include "text/chat/chat_template.h"
#include "text/chat/reply_format.h"

namespace tovrin {

// A loaded model, with what its files and the flags say where a request does not. Safe to share between threads.
struct ServedModel {
  // Leaves the name to the caller. The sampler and the limit on tokens come from `text`.
  explicit ServedModel(TextAssets text, GenerationSettings defaults = {});

  // Loads the weights and any drafter, and starts the scheduler. Returns the plan as it then is.
  Plan load(const Checkpoint& checkpoint, const ModelOptions& options, const Speculation& speculation,
            const Progress& progress, size_t most_waiting = 256);

  std::string name;
  std::shared_ptr<const TextAssets> assets;
  std::optional<ChatTemplate> chat_template;  // without one, it only continues text
  std::shared_ptr<const Json> template_kwargs;
  ReplyFormat format;
  GenerationSettings settings;
  std::unique_ptr<GrammarCompiler> grammars;
  std::shared_ptr<ImageStore> images;
  size_t vocabulary = 0;  // logits in a row
  std::unique_ptr<Scheduler> scheduler;
};

}  // namespace tovrin
