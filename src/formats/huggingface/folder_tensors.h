// From the tensors that transformers saves to those of a Checkpoint.
#pragma once

#include "formats/checkpoint.h"
#include "formats/huggingface/safetensors.h"

namespace tovrin {

// Adds a tensor of the language model under GGUF's name, which `open` is told. Image encoders and prediction blocks are
// left aside.
void add_saved_tensor(std::string_view saved_name, const ModelSettings& settings, TensorMap& tensors,
                      const std::function<Tensor(std::string_view name)>& open);
void add_folder_tensors(const SafetensorsFile& file, const ModelSettings& settings, TensorMap& tensors);

// Once all are there: stacks the experts, splits what is fused, and puts the delta nets' heads in order.
void arrange_folder_tensors(const ModelSettings& settings, TensorMap& tensors);

// Leaves one copy of a head that is tied to the embedding, and insists on one that is not.
void settle_head(bool is_tied, TensorMap& tensors);

// Qwen3.5's, as layer 0 of a map of its own.
bool has_prediction_block(const SafetensorsFile& file);
void add_prediction_tensors(const SafetensorsFile& file, const ModelSettings& settings, TensorMap& tensors);

}  // namespace tovrin
