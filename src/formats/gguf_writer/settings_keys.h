#pragma once

#include "base/progress.h"
#include "formats/checkpoint.h"
#include "formats/gguf_writer/gguf_keys.h"

namespace tovrin {

// States the checkpoint's settings. Those that GGUF keeps in tensors, RoPE's divisors and the attention scale, go into
// its tensors. Throws if the file would be another model, and warns of lesser losses and of what llama.cpp cannot run.
void add_settings_keys(Checkpoint& checkpoint, GgufKeys& keys, const Notify& warn);

}  // namespace tovrin
