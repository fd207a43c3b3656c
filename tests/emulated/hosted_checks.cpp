// Prints the verdicts of the thorough comparisons, for the best instruction set of the CPU that it runs on.
#include <cstdio>

#include "verdicts.h"

void tovrin::cpu::print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

int main() {
  using namespace tovrin::cpu;
  const auto is_offered = [](const InstructionSet& set) { return (set.needs & ~cpu_features()) == 0; };
  const InstructionSet& best = *std::ranges::find_if(instruction_sets(), is_offered);
  check_set(best.name, *best.kernels, Effort::kThorough);
}
