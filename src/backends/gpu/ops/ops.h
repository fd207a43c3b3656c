// Turns ops into dispatches.
#pragma once

#include "backends/gpu/recorder.h"

namespace tovrin::gpu {

// Neighbouring ops may become one dispatch, which then leaves out the value between them.
void record_ops(Recorder& r, std::span<const Op> ops);

void record_begin(Recorder& r);

// Flags a value that is not finite, and if `copies`, brings it to the host.
void record_publish(Recorder& r, ValueId value, bool copies);

// The most that any step needs.
size_t scratch_words(const Graph& graph, const StepLimits& limits, const Op& op);

bool is_within_limits(const Graph& graph, const Op& op, const GpuProfile& gpu);

// For the files of this folder.
inline uint32_t activation_code(Activation activation) { return activation == Activation::kSilu ? kSilu : kGelu; }
void record_linear(Recorder& r, const Op& op);
void record_gated_linear(Recorder& r, const Op& op);
void record_experts(Recorder& r, const Op& op);
void record_rope_store(Recorder& r, const ops::RopeStore& op);
void record_attention(Recorder& r, const ops::Attention& op,
                      const ops::RopeStore* store);  // it does that too, if given
void record_delta_net(Recorder& r, const ops::DeltaNet& op);
size_t product_scratch_words(const Graph& graph, size_t rows, const Op& op);
size_t attention_scratch_words(const Graph& graph, size_t rows, const ops::Attention& op);
size_t delta_scratch_words(const DeltaNetSettings& state, size_t rows);

}  // namespace tovrin::gpu
