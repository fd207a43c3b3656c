// The results of `bench`, in llama-bench's table and under its field names.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/model_flags.h"
#include "engine/profile.h"

namespace tovrin::cli {

// The settings that llama-bench varies between tests of one model.
struct BenchSetup {
  size_t gpu_layers = 0;
  size_t batch = 0;
  size_t micro_batch = 0;
  int flash_attention = -1;  // -1 is auto
  size_t threads = 0;
  WeightFormat key_format = WeightFormat::F16;
  WeightFormat value_format = WeightFormat::F16;
};

struct BenchTest {
  size_t prompt = 0;
  size_t generated = 0;
  size_t depth = 0;
  size_t step = 1;  // tokens in each step of the generation, all with logits; divides `generated`
};

struct BenchResult {
  std::string model_filename;
  std::string architecture;
  WeightTotals weights;
  uint64_t bytes_per_token = 0;  // of weights that decoding a token reads
  DeviceProfile device;
  KernelChoices kernels;
  BenchSetup setup;
  BenchTest test;
  int64_t start_time = 0;  // seconds since 1970
  std::vector<uint64_t> samples_ns;
  std::vector<OpGroup> profile;  // over all the samples; empty without --profile
  MachineLimits limits;
};

// Prints each result as it comes, except for "json" and the tables of profiles, which finish() prints.
class BenchReport {
 public:
  // The table has a column for each of these only if the flags call for it.
  struct Columns {
    bool gpu_layers = false;
    bool batch = false;
    bool micro_batch = false;
    bool flash_attention = false;
    bool cache_formats = false;
    bool step = false;
  };

  BenchReport(std::string format, Columns columns, Console& console);

  void add(const BenchResult& result);
  void finish();

 private:
  std::string format_;
  Columns columns_;
  Console& console_;
  std::vector<BenchResult> results_;
};

}  // namespace tovrin::cli
