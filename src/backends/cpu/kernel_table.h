#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "backends/cpu/kernels.h"
#include "backends/kernel.h"

namespace tovrin::cpu {

struct InstructionSet {
  std::string_view name;
  Features needs;
  const Kernels* kernels;
};

// Those in this build, best first. Each needs everything that the later ones do.
std::span<const InstructionSet> instruction_sets();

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

// For a format's layout and sizes, which are the same in every instruction set.
const FormatKernels& portable_kernels(WeightFormat format);

}  // namespace tovrin::cpu
