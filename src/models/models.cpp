#include "models/models.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "models/families.h"

namespace tovrin {
namespace {

struct Family {
  std::string_view architecture;
  ValueId (*record)(GraphBuilder&);
};

constexpr std::array kFamilies{
    Family{"llama", models::llama},   Family{"qwen2", models::llama},
    Family{"qwen3", models::qwen3},   Family{"qwen3moe", models::qwen3},
    Family{"qwen35", models::qwen35}, Family{"qwen35moe", models::qwen35},
    Family{"gemma3", models::gemma3}, Family{"qwen35-prediction", models::qwen35_prediction},
    Family{"gemma4", models::gemma4}, Family{"gemma3-vision", models::gemma3_vision},
};

}  // namespace

Graph record_graph(const Checkpoint& checkpoint) {
  return with_subject(checkpoint.path.string(), [&] {
    const std::string& architecture = checkpoint.settings.architecture;
    const auto family = std::ranges::find(kFamilies, architecture, &Family::architecture);
    if (family == kFamilies.end()) fail("the architecture \"{}\" is not supported", architecture);
    GraphBuilder builder(checkpoint);
    const ValueId logits = family->record(builder);
    return std::move(builder).finish(logits);
  });
}

}  // namespace tovrin
