#include "hub/model_files.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "base/error.h"
#include "base/string_utils.h"
#include "formats/locate.h"

namespace tovrin {
namespace {

// Best first. Files of other kinds hold formats that the engine does not run.
constexpr std::array kDefaultQuants{"Q4_K_M", "Q4_0", "Q8_0", "Q6_K", "Q5_0", "BF16", "F16", "F32"};
constexpr std::string_view kGgufExtension = ".gguf";
constexpr size_t kMaxTagsShown = 40;

// Capitals, with "FP16" and "FP32" spelled as llama.cpp does.
std::string canonical_quant(std::string_view text) {
  std::string quant(text);
  for (char& c : quant) {
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  }
  if (quant == "FP16" || quant == "FP32") quant.erase(1, 1);
  return quant;
}

bool starts_with_quant(std::string_view word) {
  const size_t digit = word.find_first_of("0123456789");
  if (digit == word.npos) return false;
  const std::string_view kind = word.substr(0, digit);
  const std::string_view bits = word.substr(digit, word.find('_') - digit);
  if (kind == "q" || kind == "iq" || kind == "tq" || kind == "mxfp" || kind == "nvfp") return bits.size() == 1;
  return (kind == "f" || kind == "fp" || kind == "bf") && (bits == "16" || bits == "32");
}

// The last quantisation in a path such as "Q8_0/name.Q8_0", "name_q4_0-imat" or "name-UD-Q4_K_XL".
std::string quant_of(std::string_view stem) {
  const std::string path = to_lower(stem);
  std::string quant;
  for (size_t start = 0; start < path.size();) {
    const size_t end = std::min(path.find_first_of("-./ ", start), path.size());
    if (starts_with_quant(std::string_view(path).substr(start, end - start))) {
      const size_t prefix = std::string_view(path).substr(0, start).ends_with("-ud-") ? 3 : 0;
      quant = canonical_quant(path.substr(start - prefix, end - start + prefix));
      start = end + 1;
    } else {
      start = std::min(path.find('_', start), end) + 1;
    }
  }
  return quant;
}

size_t parse_number(std::string_view digits) {
  size_t number = 0;
  return std::from_chars(digits.data(), digits.data() + digits.size(), number).ptr == digits.data() + digits.size()
             ? number
             : 0;
}

// Takes "-00001-of-00003" off the end of `stem` and returns 3. Returns 0 for a model that is not split.
size_t remove_shard_suffix(std::string_view& stem) {
  constexpr size_t kLength = std::string_view("-00001-of-00003").size();
  if (stem.size() <= kLength) return 0;
  const std::string_view suffix = stem.substr(stem.size() - kLength);
  const size_t number = parse_number(suffix.substr(1, 5));
  const size_t count = parse_number(suffix.substr(10));
  if (suffix[0] != '-' || suffix.substr(6, 4) != "-of-" || number == 0 || number > count) return 0;
  stem.remove_suffix(kLength);
  return count;
}

const GgufModel* find_gguf(std::span<const GgufModel> models, std::string_view name) {
  std::vector<GgufModel> rivals;
  const GgufModel* found = nullptr;
  for (const GgufModel& model : models) {
    if (!model.answers_to(name)) continue;
    if (found == nullptr || found->stem != model.stem) rivals.push_back(model);
    if (found == nullptr || !found->complete()) found = &model;
  }
  if (rivals.size() > 1)
    fail("several files are {}. Put one of these after the colon: {}", name, describe_tags(rivals));
  return found;
}

}  // namespace

bool has_safetensors_model(const FileNames& files) {
  return files.contains(kConfigFile) && (files.contains(kWeightsFile) || files.contains(kWeightsIndexFile));
}

std::vector<std::string> text_files(const FileNames& files) {
  std::vector<std::string> chosen;
  for (const std::string& name : files) {
    if (name.starts_with("additional_chat_templates/") && name.ends_with(".jinja")) chosen.push_back(name);
  }
  for (const char* name :
       {kConfigFile, "generation_config.json", "chat_template.jinja", "chat_template.json", "preprocessor_config.json",
        "special_tokens_map.json", "tokenizer_config.json", kTokenizerFile}) {
    if (files.contains(name)) chosen.emplace_back(name);
  }
  return chosen;
}

bool GgufModel::answers_to(std::string_view name) const {
  return canonical_quant(name) == quant || equal_ignoring_case(name, stem) || equal_ignoring_case(name, files.front());
}

std::vector<GgufModel> gguf_models(const FileNames& files) {
  std::map<std::pair<std::string_view, size_t>, std::vector<std::string>> shards_by_stem_and_count;
  for (const std::string& file : files) {
    if (gguf_role(file) != GgufRole::kModel) continue;
    std::string_view stem = std::string_view(file).substr(0, file.size() - kGgufExtension.size());
    const size_t count = remove_shard_suffix(stem);
    if (to_lower(file).find("imatrix") != file.npos && quant_of(stem).empty()) continue;
    shards_by_stem_and_count[{stem, count}].push_back(file);
  }

  std::vector<GgufModel> models;
  std::map<std::string, std::set<std::string_view>> stems_by_quant;
  for (auto& [key, shards] : shards_by_stem_and_count) {
    models.push_back({.stem = std::string(key.first),
                      .quant = quant_of(key.first),
                      .files = std::move(shards),
                      .shard_count = std::max<size_t>(key.second, 1)});
    stems_by_quant[models.back().quant].insert(key.first);
  }
  for (GgufModel& model : models) {
    model.tag = !model.quant.empty() && stems_by_quant[model.quant].size() == 1 ? model.quant : model.stem;
  }
  return models;
}

const GgufModel* choose_gguf(std::span<const GgufModel> models, std::string_view quant) {
  if (!quant.empty()) return find_gguf(models, quant);
  for (const char* candidate : kDefaultQuants) {
    if (const GgufModel* model = find_gguf(models, candidate)) return model;
  }
  return models.size() == 1 && models.front().quant.empty() ? &models.front() : nullptr;
}

std::vector<std::string> image_encoder_files(const FileNames& files) {
  std::vector<std::string> chosen;
  for (const std::string& file : files) {
    if (gguf_role(file) != GgufRole::kImageEncoder) continue;
    if (chosen.empty() || to_lower(file).find("f16") != file.npos) chosen = {file};
  }
  if (chosen.empty() && files.contains("visual.mnn") && files.contains("visual.mnn.weight")) {
    return {"visual.mnn.weight", "visual.mnn"};
  }
  return chosen;
}

std::string describe_tags(std::span<const GgufModel> models) {
  std::set<std::string_view> tags;
  for (const GgufModel& model : models) tags.insert(model.tag);
  std::string text;
  size_t shown = 0;
  for (const std::string_view tag : tags) {
    if (shown == kMaxTagsShown) return fmt::format("{} and {} more", text, tags.size() - shown);
    text += shown++ == 0 ? "" : ", ";
    text += tag;
  }
  return text;
}

}  // namespace tovrin
