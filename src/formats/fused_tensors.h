#pragma once

#include "formats/checkpoint.h"

namespace tovrin {

// Gives each projection a tensor of its own, and checks the number of outputs of attn_q, attn_k and attn_v.
//
//   attn_qkv           in an attention layer: all of attn_q, then attn_k, then attn_v
//   attn_q             where attention is gated: for each head its rows of attn_q, then of attn_q_gate
//   ffn_gate_up_exps   for each expert its rows of ffn_gate_exps, then of ffn_up_exps
void split_fused_tensors(const ModelSettings& settings, TensorMap& tensors);

}  // namespace tovrin
