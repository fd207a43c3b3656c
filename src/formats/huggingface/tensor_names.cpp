#include "formats/huggingface/tensor_names.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "base/error.h"

namespace tovrin {
namespace {

using Names = std::pair<std::string_view, std::string_view>;

// Modules, whose tensors end in .weight or .bias.
constexpr auto kModelModules = std::to_array<Names>({
    {"embed_tokens", "token_embd"},
    {"norm", "output_norm"},
    {"lm_head", "output"},
    {"embed_tokens_per_layer", "per_layer_token_embd"},
    {"per_layer_model_projection", "per_layer_model_proj"},
    {"per_layer_projection_norm", "per_layer_proj_norm"},
});

constexpr auto kLayerModules = std::to_array<Names>({
    {"input_layernorm", "attn_norm"},
    {"self_attn.q_proj", "attn_q"},
    {"self_attn.k_proj", "attn_k"},
    {"self_attn.v_proj", "attn_v"},
    {"self_attn.o_proj", "attn_output"},
    {"self_attn.q_norm", "attn_q_norm"},
    {"self_attn.k_norm", "attn_k_norm"},
    {"linear_attn.in_proj_qkv", "attn_qkv"},
    {"linear_attn.in_proj_z", "attn_gate"},
    {"linear_attn.in_proj_a", "ssm_alpha"},
    {"linear_attn.in_proj_b", "ssm_beta"},
    {"linear_attn.conv1d", "ssm_conv1d"},
    {"linear_attn.norm", "ssm_norm"},
    {"linear_attn.out_proj", "ssm_out"},
    {"post_attention_layernorm", "post_attention_norm"},
    {"pre_feedforward_layernorm", "ffn_norm"},
    {"post_feedforward_layernorm", "post_ffw_norm"},
    {"mlp.gate_proj", "ffn_gate"},
    {"mlp.up_proj", "ffn_up"},
    {"mlp.down_proj", "ffn_down"},
    {"mlp.gate", "ffn_gate_inp"},
    {"mlp.shared_expert_gate", "ffn_gate_inp_shexp"},
    {"mlp.shared_expert.gate_proj", "ffn_gate_shexp"},
    {"mlp.shared_expert.up_proj", "ffn_up_shexp"},
    {"mlp.shared_expert.down_proj", "ffn_down_shexp"},
    {"router.proj", "ffn_gate_inp"},
    {"pre_feedforward_layernorm_2", "pre_ffw_norm_2"},
    {"post_feedforward_layernorm_1", "post_ffw_norm_1"},
    {"post_feedforward_layernorm_2", "post_ffw_norm_2"},
    {"per_layer_input_gate", "inp_gate"},
    {"per_layer_projection", "proj"},
    {"post_per_layer_input_norm", "post_norm"},
});

constexpr auto kExpertModules =
    std::to_array<Names>({{"gate_proj", "ffn_gate"}, {"up_proj", "ffn_up"}, {"down_proj", "ffn_down"}});

// Whole names.
constexpr auto kLayerParameters = std::to_array<Names>({
    {"linear_attn.A_log", "ssm_a"},
    {"linear_attn.dt_bias", "ssm_dt.bias"},
    {"mlp.experts.gate_up_proj", "ffn_gate_up_exps.weight"},
    {"mlp.experts.down_proj", "ffn_down_exps.weight"},
    {"experts.gate_up_proj", "ffn_gate_up_exps.weight"},
    {"experts.down_proj", "ffn_down_exps.weight"},
    {"router.scale", "ffn_gate_inp.scale"},
    {"router.per_expert_scale", "ffn_down_exps.scale"},
    {"layer_scalar", "layer_output_scale.weight"},
});

constexpr auto kLeftAside = std::to_array<std::string_view>(
    {"vision_tower.", "multi_modal_projector.", "visual.", "mtp.", "audio_tower.", "embed_audio.", "embed_vision."});

bool remove_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Takes "12." from "12.rest", and returns "12".
std::string_view take_index(std::string_view& text) {
  const std::string_view index = text.substr(0, text.find('.'));
  text.remove_prefix(std::min(index.size() + 1, text.size()));
  return index;
}

// Each of these returns nothing for a name that it does not know.

std::string module_tensor(std::span<const Names> modules, std::string_view name, std::string_view infix = "") {
  const size_t dot = std::min(name.rfind('.'), name.size());
  const std::string_view kind = name.substr(dot);
  const auto module = std::ranges::find(modules, name.substr(0, dot), &Names::first);
  if (module == modules.end() || (kind != ".weight" && kind != ".bias")) return "";
  return fmt::format("{}{}{}", module->second, infix, kind);
}

std::string layer_tensor(std::string_view name, std::string_view architecture) {
  const auto parameter = std::ranges::find(kLayerParameters, name, &Names::first);
  if (parameter != kLayerParameters.end()) return std::string(parameter->second);
  if (remove_prefix(name, "mlp.experts.")) {
    const std::string_view expert = take_index(name);
    return module_tensor(kExpertModules, name, fmt::format(".{}", expert));
  }
  // Most families name this norm for the feed-forward layer that it stands before.
  const bool keeps_its_name = architecture.starts_with("gemma") || architecture.starts_with("qwen35");
  if (name == "post_attention_layernorm.weight" && !keeps_its_name) return "ffn_norm.weight";
  return module_tensor(kLayerModules, name);
}

}  // namespace

std::optional<std::string> prediction_tensor_name(std::string_view stored_name) {
  constexpr auto kModules = std::to_array<Names>({{"fc", "nextn.eh_proj"},
                                                  {"pre_fc_norm_embedding", "nextn.enorm"},
                                                  {"pre_fc_norm_hidden", "nextn.hnorm"},
                                                  {"norm", "nextn.shared_head_norm"}});
  std::string_view name = stored_name;
  if (!remove_prefix(name, "mtp.")) return std::nullopt;
  const std::string tensor =
      remove_prefix(name, "layers.0.") ? layer_tensor(name, "qwen35") : module_tensor(kModules, name);
  return tensor.empty() ? std::nullopt : std::optional("blk.0." + tensor);
}

std::optional<std::string> gguf_tensor_name(std::string_view stored_name, std::string_view architecture) {
  std::string_view name = stored_name;
  // Multimodal checkpoints have nested the text model as both language_model.model and model.language_model.
  while (remove_prefix(name, "model.") || remove_prefix(name, "language_model.")) {
  }
  const auto starts_name = [&](std::string_view prefix) { return name.starts_with(prefix); };
  if (std::ranges::any_of(kLeftAside, starts_name) || name.ends_with(".inv_freq")) return std::nullopt;

  const std::string layer = remove_prefix(name, "layers.") ? fmt::format("blk.{}.", take_index(name)) : "";
  const std::string tensor = layer.empty() ? module_tensor(kModelModules, name) : layer_tensor(name, architecture);
  if (tensor.empty()) {
    fail("tensor {} is no part of a {} language model. Choose another model", stored_name, architecture);
  }
  return layer + tensor;
}

}  // namespace tovrin
