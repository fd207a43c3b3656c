// visual.mnn, as llmexport.py makes it through ONNX. An op's name starts with its module's path in transformers.
#include <cmath>

#include "formats/mnn/ops.h"
#include "formats/model_limits.h"
#include "formats/reader_support.h"
#include "formats/vision/image_encoder.h"

namespace tovrin::mnn {
namespace {

// Empty for a module that Gemma 3's encoder lacks.
std::string module_name(std::string_view op) {
  constexpr auto kModules = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"/patch_embedding/", "patch_embd"},
      {"/position_embedding/", "position_embd"},
      {"/layer_norm1/", "ln1"},
      {"/layer_norm2/", "ln2"},
      {"/q_proj/", "attn_q"},
      {"/k_proj/", "attn_k"},
      {"/v_proj/", "attn_v"},
      {"/out_proj/", "attn_out"},
      {"/fc1/", "ffn_up"},
      {"/fc2/", "ffn_down"},
      {"/post_layernorm/", "post_ln"},
      {"/mm_soft_emb_norm/", "mm.soft_emb_norm"},
      {"/multi_modal_projector/MatMul", "mm.input_projection"},
  });
  constexpr std::string_view kLayer = "/layers.";
  const auto module = std::ranges::find_if(kModules, [&](const auto& each) { return op.find(each.first) != op.npos; });
  if (module == kModules.end()) return "";
  if (op.find(kLayer) == op.npos) return std::string(module->second);
  op.remove_prefix(op.find(kLayer) + kLayer.size());
  return fmt::format("blk.{}.{}", op.substr(0, op.find('/')), module->second);
}

class VisualReader {
 public:
  VisualReader(Checkpoint& encoder, std::shared_ptr<const File> weights)
      : tensors_(encoder.tensors), settings_(encoder.settings), weights_(std::move(weights)) {}

  void read(const FlatTable& net) {
    for (const FlatTable& op : net.tables(3, kMaxOps)) read_op(op);
    const auto tensor = [&](const char* name) -> const Tensor& {
      if (!tensors_.contains(name)) fail("it lacks {}, so it is not Gemma 3's image encoder", name);
      return tensors_.at(name);
    };
    settings_.width = tensor("patch_embd.weight").rows;
    settings_.feed_forward_width = tensor("blk.0.ffn_up.weight").rows;
    settings_.heads = positive_size("the number of heads", heads_, kMaxHeads);
    while (tensors_.contains(fmt::format("blk.{}.ln1.weight", settings_.layers))) ++settings_.layers;
    VisionSettings& vision = settings_.vision;
    const auto root = [](size_t area) { return std::lround(std::sqrt(area)); };
    vision.patch_side = positive_size("a patch's side", root(tensor("patch_embd.weight").columns / 3), vision.kMaxSide);
    vision.image_side = vision.patch_side * static_cast<size_t>(root(tensor("position_embd.weight").rows));
    vision.output_width = tensor("mm.input_projection.weight").rows;
  }

 private:
  void read_op(const FlatTable& op) {
    const auto type = op.scalar<int32_t>(5);
    const auto parameters = [&] { return required(op.table(2)); };
    const std::string name = module_name(op.bytes(3));
    if ((type == kConvolution || type == kLayerNorm) && !is_plain_name(name)) {
      fail("it has the op {}, so it is not Gemma 3's image encoder", quote(op.bytes(3)));
    }
    const bool has_bias = !name.starts_with("mm.");
    if (type == kConvolution) {
      const StoredLinear linear = stored_linear(name, parameters(), weights_);
      add(linear.matrix());
      if (has_bias) add(linear.bias);
    } else if (type == kLayerNorm) {
      settings_.norm_epsilon = positive_float("a norm's epsilon", parameters().scalar<float>(1));
      add(stored_floats(name + ".weight", parameters(), 2, 5, weights_));
      if (has_bias) add(stored_floats(name + ".bias", parameters(), 3, 5, weights_, true));
    } else if (type == kConstant && name == "position_embd") {
      const std::vector<uint32_t> shape = parameters().vector<uint32_t>(0, 4);
      const std::vector<uint64_t> place = parameters().vector<uint64_t>(9, 1);
      if (shape.size() != 3 || place.empty()) return;
      add(stored_tensor(name + ".weight", WeightFormat::F32, shape[1], shape[2], weights_, place[0]));
    } else if (type == kPooling) {
      settings_.vision.pool_side =
          positive_size("a pool's side", parameters().scalar<int32_t>(3), VisionSettings::kMaxSide);
    } else if (type == kReshape && heads_ == 0 && op.table(2)) {  // The first of this rank splits a query into heads.
      if (const std::vector<int32_t> shape = parameters().vector<int32_t>(0, 5); shape.size() == 4 && shape[3] > 1)
        heads_ = shape[2];
    }
  }

  void add(const Tensor& tensor) {
    if (tensors_.size() > 16 * kMaxLayers) fail("it has more tensors than {} layers have", kMaxLayers);
    if (!tensors_.emplace(tensor.name, tensor).second) fail("{} occurs twice. Download it again", tensor.name);
  }

  TensorMap& tensors_;
  ModelSettings& settings_;
  std::shared_ptr<const File> weights_;
  int32_t heads_ = 0;
};

}  // namespace

Checkpoint open_image_encoder(const std::filesystem::path& path) {
  Checkpoint encoder{path, "MNN", path.stem().string()};
  const auto weights = std::make_shared<const File>(path.string() + ".weight");
  with_net(path, *weights, [&](const FlatTable& net) {
    VisualReader(encoder, weights).read(net);
    complete_image_encoder(encoder);
  });
  return encoder;
}

}  // namespace tovrin::mnn
