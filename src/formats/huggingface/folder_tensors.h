// From the tensors that transformers saves to those of a Checkpoint.
#pragma once

#include "formats/checkpoint.h"
#include "formats/huggingface/safetensors.h"

namespace tovrin {

// Adds the language model's tensors under GGUF's names. Image encoders and prediction blocks are left aside.
void add_folder_tensors(const SafetensorsFile& file, const ModelSettings& settings, TensorMap& tensors);

// Once all are there: stacks the experts, splits what is fused, and puts the delta nets' heads in order.
void arrange_folder_tensors(const ModelSettings& settings, TensorMap& tensors);

}  // namespace tovrin
