#include "cli/commands/bench_profile.h"

#include <nlohmann/json.hpp>

#include <numeric>

namespace tovrin::cli {
namespace {

struct ProfileRow {
  std::string_view op;
  std::string_view formats;
  OpCost cost;

  // A count for each nanosecond is 10^9 for each second.
  double rate(uint64_t count) const {
    return cost.nanoseconds > 0 ? static_cast<double>(count) / static_cast<double>(cost.nanoseconds) : 0;
  }
};

// The groups, then the time between ops, then the total.
std::vector<ProfileRow> profile_rows(const BenchResult& result) {
  std::vector<ProfileRow> rows;
  OpCost total;
  for (const OpGroup& group : result.profile) {
    rows.push_back({name_of(group.op), group.formats, group.cost});
    total += group.cost;
  }
  const uint64_t elapsed = std::accumulate(result.samples_ns.begin(), result.samples_ns.end(), uint64_t{0});
  rows.push_back({"other", "", {.nanoseconds = elapsed - total.nanoseconds}});
  rows.push_back({"total", "", total += rows.back().cost});
  return rows;
}

double for_one_run(uint64_t count, const BenchResult& result) {
  return static_cast<double>(count) / static_cast<double>(result.samples_ns.size());
}

double share_of_time(const ProfileRow& row, const ProfileRow& total) {
  return static_cast<double>(row.cost.nanoseconds) / static_cast<double>(total.cost.nanoseconds);
}

std::string figure(double value) { return value > 0 ? fmt::format("{:.1f}", value) : ""; }

}  // namespace

Json profile_json(const BenchResult& result) {
  const std::vector<ProfileRow> rows = profile_rows(result);
  Json json;
  json["limits"]["read_gb_per_s"] = result.limits.read_bytes_per_second / 1e9;
  json["limits"]["int8_gop_per_s"] = result.limits.int8_ops_per_second / 1e9;
  json["limits"]["fp32_gop_per_s"] = result.limits.fp32_ops_per_second / 1e9;
  for (const ProfileRow& row : std::span(rows).first(rows.size() - 1)) {
    Json& fields = json["ops"].emplace_back();
    fields["op"] = row.op;
    fields["formats"] = row.formats;
    fields["calls"] = for_one_run(row.cost.calls, result);
    fields["ns"] = for_one_run(row.cost.nanoseconds, result);
    fields["share"] = share_of_time(row, rows.back());
    fields["bytes"] = for_one_run(row.cost.bytes, result);
    fields["operations"] = for_one_run(row.cost.operations, result);
    fields["gb_per_s"] = row.rate(row.cost.bytes);
    fields["gop_per_s"] = row.rate(row.cost.operations);
  }
  return json;
}

std::string profile_table(const BenchResult& result) {
  std::string text;
  const auto add_line = [&](const auto&... cells) {
    text += fmt::format("| {:<12} | {:<22} | {:>7} | {:>10} | {:>6} | {:>7} | {:>7} |\n", cells...);
  };
  add_line("op", "formats", "calls", "ms", "share", "GB/s", "GOP/s");
  text += fmt::format("| {0:-<12} | {0:-<22} | {1:->7} | {1:->10} | {1:->6} | {1:->7} | {1:->7} |\n", "", ":");
  const std::vector<ProfileRow> rows = profile_rows(result);
  for (const ProfileRow& row : rows) {
    add_line(row.op, row.formats, row.cost.calls > 0 ? fmt::format("{:.0f}", for_one_run(row.cost.calls, result)) : "",
             fmt::format("{:.3f}", for_one_run(row.cost.nanoseconds, result) / 1e6),
             fmt::format("{:.1f}%", 100 * share_of_time(row, rows.back())), figure(row.rate(row.cost.bytes)),
             figure(row.rate(row.cost.operations)));
  }
  if (const MachineLimits& limits = result.limits; limits.read_bytes_per_second > 0) {
    const std::string bandwidth = figure(limits.read_bytes_per_second / 1e9);
    add_line("limit", "quantised", "", "", "", bandwidth, figure(limits.int8_ops_per_second / 1e9));
    add_line("limit", "float", "", "", "", bandwidth, figure(limits.fp32_ops_per_second / 1e9));
  }
  return text;
}

}  // namespace tovrin::cli
