#pragma once

#include <vector>

#include "backends/cpu/instruction_sets.h"
#include "backends/kernel.h"

namespace tovrin::cpu {

// The code behind a row of the table.
struct Routine {
  const Kernels* kernels = nullptr;
  const FormatKernels* format = nullptr;  // for an op with a matrix
  void (*multiply)(const MatmulTask&) = nullptr;
};

struct KernelTable {
  std::vector<Kernel> rows;
  std::vector<Routine> routines;  // by the row's id
};

KernelTable make_kernel_table();

}  // namespace tovrin::cpu
