#include "formats/vocabulary_check.h"

#include <algorithm>

#include "base/error.h"

namespace tovrin {

// Embeddings are often padded to a round size, and some tokenizers add a few tokens that the weights never got.
void check_vocabulary_size(size_t tokens, const Checkpoint& checkpoint) {
  constexpr size_t kMaxExtraTokens = 256;
  constexpr size_t kUsualPadding = 1024;
  const size_t rows = checkpoint.tensors.at("token_embd.weight").rows;
  if (tokens <= rows + kMaxExtraTokens && rows <= tokens + std::max(kUsualPadding, rows / 16)) return;
  fail("{}: the tokenizer has {} tokens and the weights have {}, so they come from different models. {}",
       checkpoint.path.string(), tokens, rows,
       checkpoint.container == "GGUF"  ? "Convert the model again, with its own tokenizer"
       : checkpoint.container == "MNN" ? "Take the tokenizer from the same export as the weights"
                                       : "Take tokenizer.json from the same repository as the weights");
}

}  // namespace tovrin
