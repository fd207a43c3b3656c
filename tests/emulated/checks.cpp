// What the machine without an operating system runs.
#include "verdicts.h"

namespace tovrin::cpu {

// Bochs copies this port to its standard output.
void print(std::string_view text) {
  for (const char letter : text) asm volatile("outb %0, $0xe9" ::"a"(letter));
}

extern "C" void run_checks() {
  print("\nbegin\n");
  for (const Effort effort : {Effort::kQuick, Effort::kThorough}) {
    for (const InstructionSet& set : instruction_sets()) {
      if (set.kernels != &kPortableKernels) check_set(set.name, *set.kernels, effort);
    }
  }
  print("end\n");
}

}  // namespace tovrin::cpu
