#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tovrin {

// GGUF's name for a tensor that transformers saves, or nothing for one that is no part of the text decoder. Expert 5
// of layer 2, if it is saved on its own, is "blk.2.ffn_up.5.weight" and so on. Throws for a name that it does not know.
std::optional<std::string> gguf_tensor_name(std::string_view stored_name, std::string_view architecture);

// The same for a tensor of Qwen3.5's prediction block, as layer 0. Nothing for any other.
std::optional<std::string> prediction_tensor_name(std::string_view stored_name);

}  // namespace tovrin
