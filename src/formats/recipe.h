// Which format each tensor of a model gets under a name such as Q4_K_M. The choices are llama-quantize's, so that a
// name means the same size from either program.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "formats/checkpoint.h"

namespace tovrin {

struct Recipe {
  std::string_view name;
  WeightFormat format;  // of most matrices
  uint32_t file_type;   // GGUF's general.file_type

  // Instead of the recipe's own choices. A matrix that serves as both takes whichever is given, and becomes two if they
  // differ.
  std::optional<WeightFormat> embedding;
  std::optional<WeightFormat> head;
};

std::vector<std::string_view> recipe_names();
std::optional<Recipe> find_recipe(std::string_view name);  // in any letter case

// Whether this is one of the small matrices whose errors go far: they pick another expert, or build up in a recurrent
// state.
bool needs_precision(std::string_view tensor_name);

// What a conversion did, in tensors.
struct RecipeCounts {
  size_t converted = 0;
  size_t requantized = 0;  // of those, the ones that went from one quantised format to another
  size_t fallbacks = 0;    // whose rows are no whole number of the wanted format's blocks
};

// Makes every tensor yield the format that it is to have in a file. Reads no weights yet.
RecipeCounts apply_recipe(Checkpoint& checkpoint, const Recipe& recipe);

// The same for the float matrices alone, leaving those that no block fits. Q8_0 and Q4_0 go to quantize_matrices(),
// which is quicker. An image encoder takes Q8_0 whatever the recipe. Returns how many were converted.
size_t quantize_while_loading(Checkpoint& checkpoint, const Recipe& recipe);

}  // namespace tovrin
