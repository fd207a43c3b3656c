// What `bench --profile` adds to a result.
#pragma once

#include <string>

#include "base/json.h"
#include "cli/commands/bench_report.h"

namespace tovrin::cli {

// Figures are for one run of the test.
Json profile_json(const BenchResult& result);
std::string profile_table(const BenchResult& result);

}  // namespace tovrin::cli
