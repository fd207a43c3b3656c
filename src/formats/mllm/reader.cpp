#include "formats/mllm/reader.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/string_utils.h"
#include "formats/huggingface/config.h"
#include "formats/huggingface/folder_tensors.h"
#include "formats/huggingface/folder_text.h"
#include "formats/locate.h"
#include "formats/mllm/index.h"
#include "formats/mllm/scale_repair.h"
#include "formats/stock_templates.h"

namespace tovrin::mllm {
namespace {

namespace fs = std::filesystem;

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// "config" or "tokenizer", for what a file's name makes of it.
std::string_view role_of(const fs::path& file) {
  const std::string name = to_lower(file.filename().string());
  if (!name.ends_with(".json") || name.starts_with("._")) return "";
  if (contains(name, "tokenizer")) return contains(name, "config") ? "" : "tokenizer";
  const bool is_another_config = contains(name, "generation") || contains(name, "quant") || contains(name, "processor");
  return contains(name, "config") && !is_another_config ? "config" : "";
}

// The file that was named, or else ROLE.json, or else the only one of its role. Empty if there is none.
fs::path find_side_file(const fs::path& model, const fs::path& named, std::string_view role) {
  if (!named.empty()) {
    if (!path_exists(named)) fail("{}, which --{} names, is missing", named.string(), role);
    return named;
  }
  const fs::path folder = model.has_parent_path() ? model.parent_path() : ".";
  if (fs::path usual = folder / fmt::format("{}.json", role); path_exists(usual)) return usual;
  std::vector<fs::path> found = list_folder(folder);
  std::erase_if(found, [&](const fs::path& file) { return role_of(file) != role; });
  if (found.size() > 1) {
    fail("{} has {} files beside it that could be its {}, such as {} and {}. Name one with --{}", model.string(),
         found.size(), role, found[0].filename().string(), found[1].filename().string(), role);
  }
  return found.empty() ? fs::path() : found[0];
}

fs::path require_side_file(const fs::path& model, const fs::path& named, std::string_view role) {
  fs::path file = find_side_file(model, named, role);
  if (file.empty()) {
    fail("{0} holds only weights. Put the model's {1}.json from Hugging Face beside it, or name that with --{1}",
         model.string(), role);
  }
  return file;
}

// mllm's own settings have no model_type, and some name no class either.
std::string model_type_of(const JsonField& config, const std::vector<Entry>& entries) {
  const std::vector<JsonField> classes = config["architectures"].elements();
  if (!classes.empty()) {
    const std::string type = replaced(to_lower(classes[0].text()), "forcausallm", "");
    return type == "gemma3" ? "gemma3_text" : replaced(type, "moe", "_moe");
  }
  const auto has = [&](std::string_view part) {
    return std::ranges::any_of(entries, [&](const Entry& entry) { return contains(entry.name, part); });
  };
  if (has("pre_feedforward_layernorm")) return has("q_norm") ? "gemma3_text" : "gemma2";
  if (has("q_norm")) return has(".experts.") ? "qwen3_moe" : "qwen3";
  return has("q_proj.bias") && !has("o_proj.bias") ? "qwen2" : "llama";
}

// 0 for a vector. `name` is GGUF's.
size_t columns_of(std::string_view name, const ModelSettings& settings) {
  if (!name.ends_with(".weight") || name.ends_with("norm.weight")) return 0;
  if (name.ends_with("attn_output.weight")) return settings.heads * settings.head_dim;
  if (name.ends_with("ssm_out.weight")) return settings.delta_net.value_heads * settings.delta_net.value_dim;
  if (name.ends_with("ssm_conv1d.weight")) return settings.delta_net.taps;
  if (name.ends_with("ffn_down.weight")) return settings.feed_forward_width;
  if (name.ends_with("ffn_down_shexp.weight")) return settings.experts.shared_width;
  return contains(name, "ffn_down") ? settings.experts.width : settings.width;
}

Tensor tensor_of(const Entry& entry, size_t columns, const std::shared_ptr<const File>& file) {
  const FormatInfo& format = format_info(entry.format());
  check_extent(entry.name, *file, entry.offset, entry.bytes);
  const uint64_t weights = entry.bytes / format.block_bytes * format.block_weights;
  if (columns == 0) columns = weights;
  if (weights == 0 || entry.bytes % format.block_bytes != 0 || weights % columns != 0) {
    fail("tensor {} has {} bytes of {}, which make no rows of {}. The config belongs to another model", entry.name,
         entry.bytes, format.name, columns);
  }
  return stored_tensor(entry.name, format.format, weights / columns, columns, file, entry.offset);
}

// Nothing in its files says so, but their names may.
bool is_tinyllama(const fs::path& model, const fs::path& config) {
  const auto says_so = [](const fs::path& file) {
    return contains(replaced(file_label(file.filename().string()), "-", ""), "tinyllama");
  };
  if (says_so(model) || says_so(config)) return true;
  if (config.empty()) return false;
  const JsonDocument document = read_json_document(config);
  const auto size = [&](std::string_view key) { return document.root()[key].number(0); };
  return with_subject(config.string(),
                      [&] { return size("num_hidden_layers") == 22 && size("intermediate_size") == 5632; });
}

}  // namespace

Checkpoint open_checkpoint(const fs::path& path, const SideFiles& named) {
  const auto file = std::make_shared<const File>(path);
  refuse_placeholder(*file);
  const std::vector<Entry> entries = with_subject(path.string(), [&] { return read_index(*file); });
  const fs::path config_path = require_side_file(path, named.config, "config");
  const JsonDocument document = read_json_document(config_path);
  FolderConfig config = with_subject(config_path.string(), [&] {
    return read_folder_config(document.root(), model_type_of(document.root(), entries));
  });

  Checkpoint checkpoint{path, "mllm", path.stem().string(), std::move(config.settings), {}, {file->stamp()}};
  const ModelSettings& settings = checkpoint.settings;
  size_t repairs = 0;
  with_subject(path.string(), [&] {
    for (const Entry& entry : entries) {
      if (entry.name == "lm_head_out.weight") continue;  // a tied head, packed once more
      add_saved_tensor(entry.name, settings, checkpoint.tensors, [&](std::string_view name) {
        Tensor tensor = tensor_of(entry, columns_of(name, settings), file);
        if (!has_corrupt_scales(tensor)) return tensor;
        ++repairs;
        return with_repaired_scales(tensor);
      });
    }
    arrange_folder_tensors(settings, checkpoint.tensors);
    settle_head(config.tied_head, checkpoint.tensors);
  });
  if (repairs > 0) {
    checkpoint.notes.push_back(
        fmt::format("{}: mllm's x86 quantiser corrupted the scales of {} tensors, which are repaired while loading",
                    path.filename().string(), repairs));
  }
  return checkpoint;
}

TextSource read_text(const fs::path& path, const SideFiles& named) {
  const fs::path tokenizer = require_side_file(path, named.tokenizer, "tokenizer");
  if (to_lower(tokenizer.extension().string()) == ".mllm") {
    fail("{} is mllm's own vocabulary, which does not say how to split text. Use the model's tokenizer.json",
         tokenizer.string());
  }
  const fs::path config = find_side_file(path, named.config, "config");
  TextSource source = read_text_files(tokenizer, config);
  if (!source.chat_templates.empty()) return source;

  std::optional<StockTemplate> stock = template_for(source.tokenizer.vocabulary);
  if (!stock && is_tinyllama(path, config)) stock = tinyllama_template();
  if (stock) use_stock_template(*stock, source);
  return source;
}

}  // namespace tovrin::mllm
