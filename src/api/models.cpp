#include <fmt/ranges.h>

#include "api/boundary.h"
#include "formats/recipe.h"
#include "hub/hub.h"

namespace tovrin::api {
namespace {

std::filesystem::path find_model(const char* name, const Progress& progress) {
  return resolve_model(&required(name, "name"), download_settings(), ModelParts::kAll, progress);
}

void quantize_as_asked(Checkpoint& checkpoint, const char* format) {
  if (format == nullptr) return;
  const std::optional<Recipe> recipe = find_recipe(format);
  if (!recipe) fail("`quantize` must be one of {}", fmt::join(recipe_names(), ", "));
  quantize_while_loading(checkpoint, *recipe);
}

std::unique_ptr<tovrin_model> open_handle(const char* name, const tovrin_model_options& asked) {
  const auto mode = std::bit_cast<unsigned>(asked.speculation);
  if (mode > TOVRIN_SPECULATE_OFF) fail("`speculation` cannot be {}", mode);
  if (asked.draft_model != nullptr && mode != TOVRIN_SPECULATE_AUTO) fail("a draft model needs TOVRIN_SPECULATE_AUTO");
  const auto notes = std::make_shared<NoteSink>(asked.note, asked.user);
  const Progress progress = progress_from(asked.progress, asked.user);

  const std::filesystem::path path = find_model(name, progress);
  Speculation speculation{static_cast<Speculation::Mode>(mode)};
  if (asked.draft_model != nullptr) speculation.draft_model = find_model(asked.draft_model, progress);
  Checkpoint checkpoint = open_checkpoint(path);
  if (asked.mmproj == nullptr || *asked.mmproj != '\0') {
    resolve_image_encoder(checkpoint, name, asked.mmproj != nullptr ? asked.mmproj : "", download_settings(), progress);
  }
  quantize_as_asked(checkpoint, asked.quantize);
  TextAssets text = open_text_assets(path);
  if (asked.chat_template != nullptr)
    text.chat_templates = {{"default", text_at(asked.chat_template, "chat_template")}};
  for (const auto* lines : {&checkpoint.notes, &text.notes}) {
    for (const std::string& line : *lines) notes->send(line);
  }
  const auto served = std::make_shared<ServedModel>(std::move(text));
  served->name = checkpoint.name;

  const ModelOptions options{.device = asked.device != nullptr ? asked.device : "",
                             .threads = asked.threads,
                             .context = asked.context,
                             .sequences = std::max<size_t>(asked.replies, 1),
                             .memory_bytes = asked.memory_bytes > 0 ? std::optional(asked.memory_bytes) : std::nullopt,
                             .notify = [notes](std::string_view message) { notes->send(message); }};
  note_long_context(checkpoint, asked.context, options.notify);
  const Plan plan = served->load(checkpoint, options, speculation, progress);
  return std::make_unique<tovrin_model>(
      tovrin_model{served, notes, checkpoint.settings.architecture, describe(plan.device)});
}

}  // namespace
}  // namespace tovrin::api

tovrin_status tovrin_model_open(const char* name, const tovrin_model_options* options, tovrin_model** model) {
  using namespace tovrin::api;
  return guarded([&] {
    required(model, "model") = nullptr;
    *model = open_handle(name, read_struct(options, "options")).release();
  });
}

tovrin_status tovrin_model_get_info(const tovrin_model* model, tovrin_model_info* info) {
  using namespace tovrin::api;
  return guarded([&] {
    const tovrin::ServedModel& served = *required(model, "model").served;
    checked_size(required(info, "info").size, "info");
    write_struct<tovrin_model_info>({.name = served.name.c_str(),
                                     .architecture = model->architecture.c_str(),
                                     .device = model->device.c_str(),
                                     .context = served.scheduler->context(),
                                     .vocabulary = served.vocabulary},
                                    info);
  });
}

void tovrin_model_release(tovrin_model* model) {
  if (model != nullptr) model->notes->close();
  delete model;
}
