#include "formats/mnn/text.h"

#include <algorithm>
#include <array>

#include "base/string_utils.h"
#include "formats/locate.h"
#include "formats/mnn/folder.h"
#include "formats/mnn/tokenizer_file.h"
#include "formats/model_limits.h"
#include "formats/reader_support.h"
#include "formats/stock_templates.h"
#include "text/tokenizer/spelling.h"

namespace tovrin::mnn {
namespace {

// Recent exporters name tokenizer.mtok even where they have written the other.
std::filesystem::path tokenizer_path(const Folder& folder) {
  const std::string named = folder["tokenizer_file"].text("tokenizer.txt");
  const char* other = named == "tokenizer.txt"    ? "tokenizer.mtok"
                      : named == "tokenizer.mtok" ? "tokenizer.txt"
                                                  : nullptr;
  if (other != nullptr && !path_exists(folder.path() / named) && path_exists(folder.path() / other)) {
    return folder.path() / other;
  }
  return folder.file("tokenizer_file", "tokenizer.txt");
}

// The first exports have one template for a question and the start of its reply. "%s" alone means that the exporter did
// not know the model. Nothing, if a stock template serves better.
std::optional<TurnFormats> read_turn_formats(const Folder& folder, const TextSource& source) {
  const std::string user = folder["user_prompt_template"].text("%s");
  if (user != "%s") {
    return TurnFormats{folder["bos"].text(""), folder["system_prompt_template"].text("%s\n\n"), user,
                       folder["assistant_prompt_template"].text("%s")};
  }
  const std::string question = folder["prompt_template"].text("%s");
  if (question == "%s" || template_for(source.tokenizer.vocabulary)) return std::nullopt;
  const auto end =
      std::ranges::find_if(source.end_tokens, [&](int64_t id) { return source.tokenizer.vocabulary.contains(id); });
  const std::string_view ending =
      end == source.end_tokens.end() ? "" : source.tokenizer.vocabulary[static_cast<Token>(*end)];
  return TurnFormats{"", "%s\n\n", question, fmt::format("%s{}\n", ending)};
}

void read_template(const Folder& folder, TextSource& source) {
  const JsonField jinja = folder["jinja"];
  if (const std::optional<Token> bos = source.tokenizer.bos) {
    source.special_tokens.emplace("bos_token", source.tokenizer.vocabulary[*bos]);
  }
  if (jinja["bos"].present()) source.special_tokens["bos_token"] = jinja["bos"].text();
  if (jinja["eos"].present()) source.special_tokens["eos_token"] = jinja["eos"].text();
  if (jinja["context"].has_members()) source.chat.template_kwargs = jinja["context"].copy();
  if (!jinja["chat_template"].text("").empty()) source.chat_templates["default"] = jinja["chat_template"].text();
  if (!source.chat_templates.empty()) return;

  if (const std::optional<TurnFormats> formats = read_turn_formats(folder, source)) {
    source.chat_templates["default"] = with_subject(folder.path().string(), [&] { return template_of(*formats); });
  } else if (std::optional<StockTemplate> stock = template_for(source.tokenizer.vocabulary)) {
    use_stock_template(*std::move(stock), source);
    if (folder["prompt_template"].text("%s") != "%s") source.chat.stock_template.clear();  // the same, with more roles
  }
}

// Exporters up to 3.2 spell DeepSeek's "<｜end▁of▁sentence｜>" as "<|end_of_sentence|>", but not in its template.
void respell_like_the_vocabulary(TextSource& source) {
  if (!source.tokenizer.vocabulary.find("<|end_of_sentence|>")) return;
  for (auto* texts : {&source.chat_templates, &source.special_tokens}) {
    for (auto& [name, text] : *texts) text = replaced(replaced(text, "｜", "|"), kMetaspace, "_");
  }
}

// In lower case and without underscores, since MNN has both "minP" and "min_p".
std::string stage_name(const JsonField& field) {
  constexpr auto kStages = std::to_array<std::string_view>(
      {"mixed", "greedy", "temperature", "penalty", "topk", "topp", "minp", "tfs", "typical"});
  std::string name = replaced(to_lower(field.text()), "_", "");
  if (std::ranges::count(kStages, name) == 0) {
    fail("{} is {}, but it must be mixed, greedy, temperature, penalty, topK, topP, minP, tfs or typical", field.name(),
         quote(field.text()));
  }
  return name;
}

// The stages that are switched on. The last of them says whether a token is drawn, or the best is taken.
std::vector<std::string> sampler_stages(const Folder& folder) {
  const std::string type = folder["sampler_type"].present() ? stage_name(folder["sampler_type"]) : "mixed";
  if (type == "penalty")
    return {type, folder["penalty_sampler"].present() ? stage_name(folder["penalty_sampler"]) : "greedy"};
  if (type != "mixed") return {type};
  std::vector<std::string> stages;
  for (const JsonField& stage : folder["mixed_samplers"].elements()) stages.push_back(stage_name(stage));
  if (stages.empty()) return {"penalty", "topk", "tfs", "typical", "topp", "minp", "temperature"};
  std::ranges::stable_partition(stages, [](const std::string& stage) { return stage == "penalty"; });
  return stages;
}

// The defaults are MNN's.
SamplerSettings read_sampler_settings(const Folder& folder) {
  const std::vector<std::string> stages = sampler_stages(folder);
  const auto is_on = [&](std::string_view stage) { return std::ranges::count(stages, stage) > 0; };
  const auto number = [&](std::string_view key, std::string_view older_key, double usual) {
    return folder[key].number(-1) >= 0 ? folder[key].number() : folder[older_key].number(usual);
  };
  const auto count = [](double value) { return static_cast<size_t>(std::clamp<double>(value, 0, kMaxContext)); };
  SamplerSettings sampler;
  sampler.temperature = stages.back() == "greedy" ? 0 : static_cast<float>(folder["temperature"].number(1));
  if (is_on("topk")) sampler.top_k = count(number("top_k", "topK", 40));
  if (is_on("topp")) sampler.top_p = static_cast<float>(number("top_p", "topP", 0.9));
  if (is_on("minp")) sampler.min_p = static_cast<float>(number("min_p", "minP", 0.1));
  if (is_on("tfs")) sampler.tail_free = static_cast<float>(number("tfs_z", "tfsZ", 1));
  if (is_on("typical")) sampler.typical_p = static_cast<float>(folder["typical"].number(1));
  if (is_on("penalty")) {
    sampler.repeat_penalty = static_cast<float>(std::max(number("repetition_penalty", "penalty", 1), 1.0));
    sampler.presence_penalty = static_cast<float>(folder["presence_penalty"].number(0));
    sampler.frequency_penalty = static_cast<float>(folder["frequency_penalty"].number(0));
    if (const size_t window = count(folder["penalty_window"].number(0)); window > 0) sampler.repeat_last_n = window;
  }
  return sampler;
}

void note_ignored_settings(const Folder& folder, TextSource& source) {
  const auto note_if = [&](bool is_set, std::string_view key) {
    if (is_set)
      source.notes.push_back(fmt::format("{} is ignored, since Tovrin has no such setting", folder[key].name()));
  };
  note_if(folder["ngram_factor"].number(1) > 1, "ngram_factor");
  note_if(folder["logit_bias"].has_members(), "logit_bias");
  note_if(!folder["banned_tokens"].elements().empty(), "banned_tokens");
}

}  // namespace

TextSource read_text(const std::filesystem::path& config) {
  const Folder folder(config);
  TextSource source = read_tokenizer_file(tokenizer_path(folder));
  read_template(folder, source);
  respell_like_the_vocabulary(source);
  source.sampler = read_sampler_settings(folder);
  note_ignored_settings(folder, source);
  source.chat.uses_template = folder["use_template"].flag(true);
  source.chat.system_message = folder["system_prompt"].text("");
  if (const JsonField limit = folder["max_new_tokens"]; limit.number(-1) >= 0) {
    source.chat.max_tokens = static_cast<size_t>(limit.integer());
  }
  return source;
}

}  // namespace tovrin::mnn
