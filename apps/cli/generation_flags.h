#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "cli/command.h"
#include "engine/generation.h"

namespace tovrin::cli {

using SamplerChanges = std::vector<std::function<void(SamplerSettings&)>>;  // to a model's own settings

// -n, the sampler's flags, --stop, --allow-loops and --speculate, which starts as "auto".
std::vector<Flag> generation_flags(GenerationSettings& generation, std::optional<size_t>& max_tokens,
                                   SamplerChanges& changes);

}  // namespace tovrin::cli
