// The flags for speculation.
#pragma once

#include <string>
#include <vector>

#include "cli/model_flags.h"
#include "engine/drafter_loading.h"

namespace tovrin::cli {

struct SpeculationFlags {
  std::string mode = "auto";
  std::string draft_model;
  Speculation wanted;
};

std::vector<Flag> speculation_flags(SpeculationFlags& flags);

// Finds the draft model if there is one, which may download it.
void locate_draft_model(SpeculationFlags& flags, const Progress& progress);

}  // namespace tovrin::cli
