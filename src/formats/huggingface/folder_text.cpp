#include "formats/huggingface/folder_text.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "formats/huggingface/json_document.h"
#include "formats/huggingface/tokenizer_json.h"
#include "formats/locate.h"

namespace tovrin {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMaxTemplateBytes = 16 << 20;

// Calls `read(root, source)` if the file is there.
void read_if_present(const fs::path& path, void (*read)(const JsonField&, TextSource&), TextSource& source) {
  if (!path_exists(path)) return;
  const JsonDocument document = read_json_document(path);
  with_subject(path.string(), [&] { read(document.root(), source); });
}

[[noreturn]] void fail_without_tokenizer_json(const fs::path& folder) {
  for (const char* other : {"tokenizer.model", "vocab.json", "tekken.json"}) {
    if (!path_exists(folder / other)) continue;
    fail(
        "{} has {} but no tokenizer.json, which Tovrin needs. Make it with transformers, by "
        "AutoTokenizer.from_pretrained(FOLDER).save_pretrained(FOLDER), or use a GGUF file of the model",
        folder.string(), other);
  }
  fail("{} is missing. Download it from the model's repository", (folder / "tokenizer.json").string());
}

// A special token is a string, or an object with the string as its content.
void read_special_tokens(const JsonField& object, TextSource& source) {
  for (const auto& [key, value] : object.members()) {
    if (!key.ends_with("_token")) continue;
    if (value.is_text()) source.special_tokens[std::string(key)] = value.text();
    if (value.is_object()) source.special_tokens[std::string(key)] = value["content"].text();
  }
}

// One template, or a list of named ones.
void read_chat_templates(const JsonField& root, TextSource& source) {
  const JsonField field = root["chat_template"];
  if (field.is_array()) {
    for (const JsonField& entry : field.elements())
      source.chat_templates[entry["name"].text()] = entry["template"].text();
  } else if (field.present()) {
    source.chat_templates["default"] = field.text();
  }
}

// Tokens that are listed here and not in tokenizer.json are added in the order of their ids, as transformers does.
void read_further_added_tokens(const JsonField& by_id, TokenizerSpec& spec) {
  auto members = by_id.members();
  std::ranges::sort(members, {}, [](const auto& member) { return std::pair(member.first.size(), member.first); });
  std::vector<JsonField> entries;
  entries.reserve(members.size());
  for (auto& [id, entry] : members) entries.push_back(std::move(entry));
  read_added_tokens(entries, spec);
}

void read_tokenizer_config(const JsonField& root, TextSource& source) {
  read_further_added_tokens(root["added_tokens_decoder"], source.tokenizer);
  read_special_tokens(root, source);
  if (const JsonField extra = root["extra_special_tokens"]; extra.is_object()) read_special_tokens(extra, source);
  read_chat_templates(root, source);

  // Some models ask for BOS only here, and not in tokenizer.json's post-processor.
  const auto bos = source.special_tokens.find("bos_token");
  if (root["add_bos_token"].flag(false) && !source.tokenizer.bos && bos != source.special_tokens.end()) {
    source.tokenizer.bos = source.tokenizer.vocabulary.find(bos->second);
    if (!source.tokenizer.bos) fail("add_bos_token is true, but bos_token is not in tokenizer.json");
  }
}

void read_end_tokens(const JsonField& object, TextSource& source) {
  const JsonField ids = object["eos_token_id"];
  for (const JsonField& id : ids.is_array() ? ids.elements() : std::vector{ids}) {
    if (id.present()) source.end_tokens.push_back(id.integer());
  }
}

void read_model_config(const JsonField& root, TextSource& source) {
  read_end_tokens(root, source);
  read_end_tokens(root["text_config"], source);
}

void read_generation_config(const JsonField& root, TextSource& source) {
  read_end_tokens(root, source);
  source.sampler = read_sampler(
      {"temperature", "top_k", "top_p", "min_p", "repetition_penalty"},
      [&](std::string_view key) { return root[key].present() ? std::optional(root[key].number()) : std::nullopt; });
  if (!root["do_sample"].flag(true)) source.sampler.temperature = 0;
}

std::string read_template_file(const fs::path& path) {
  refuse_placeholder(File(path));
  std::string text = read_file(path, kMaxTemplateBytes);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

void read_template_files(const fs::path& folder, TextSource& source) {
  const fs::path default_file = folder / "chat_template.jinja";
  if (path_exists(default_file)) source.chat_templates["default"] = read_template_file(default_file);
  const fs::path named_folder = folder / "additional_chat_templates";
  if (!path_exists(named_folder)) return;
  for (const fs::path& file : list_folder(named_folder)) {
    if (file.extension() == ".jinja") source.chat_templates[file.stem().string()] = read_template_file(file);
  }
}

}  // namespace

TextSource read_folder_text(const fs::path& folder) {
  if (!path_exists(folder / "tokenizer.json")) fail_without_tokenizer_json(folder);
  return read_text_files(folder / "tokenizer.json", folder / "config.json");
}

TextSource read_text_files(const fs::path& tokenizer, const fs::path& config) {
  const fs::path folder = tokenizer.parent_path();
  TextSource source{.tokenizer_path = tokenizer, .tokenizer = read_tokenizer_json(tokenizer)};
  const TokenizerSpec& spec = source.tokenizer;
  if (spec.bos) source.special_tokens["bos_token"] = spec.vocabulary[*spec.bos];

  // Where two of these give the same setting, the later one counts.
  read_if_present(folder / "special_tokens_map.json", read_special_tokens, source);
  read_if_present(folder / "chat_template.json", read_chat_templates, source);
  read_if_present(folder / "tokenizer_config.json", read_tokenizer_config, source);
  read_template_files(folder, source);
  read_if_present(config, read_model_config, source);
  read_if_present(folder / "generation_config.json", read_generation_config, source);

  if (const auto eos = source.special_tokens.find("eos_token"); eos != source.special_tokens.end()) {
    if (const std::optional<Token> token = spec.vocabulary.find(eos->second)) source.end_tokens.push_back(*token);
  }
  return source;
}

}  // namespace tovrin
