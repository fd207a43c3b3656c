#pragma once

#include "formats/model_settings.h"
#include "graph/graph.h"

namespace tovrin {

// Folds every kind of scaling into one frequency for each pair.
Rope make_rope(const RopeSettings& settings);

// Writes a cosine for each pair, then a sine for each, both times the magnitude. The angle is rounded to fp32, as it
// was when the models were trained.
void rope_turns(const Rope& rope, size_t position, float* cosines_then_sines);

}  // namespace tovrin
