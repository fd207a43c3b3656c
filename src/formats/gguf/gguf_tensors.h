#pragma once

#include "formats/checkpoint.h"
#include "formats/gguf/gguf_file.h"

namespace tovrin {

// Throws unless `gguf` is a whole model, or the first shard of one under a name that leads to the others.
void check_first_shard(const GgufFile& gguf);

// The tensors of `first` and of its other shards, as stored. Adds each shard's stamp to `files`.
TensorMap read_gguf_tensors(const GgufFile& first, std::vector<FileStamp>& files);

}  // namespace tovrin
