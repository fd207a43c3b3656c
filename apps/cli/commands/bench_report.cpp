#include "cli/commands/bench_report.h"

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <numeric>

#include "base/cores.h"
#include "base/json.h"
#include "cli/commands/bench_profile.h"
#include "cli/json_output.h"
#include "cli/version.h"

namespace tovrin::cli {
namespace {

struct Spread {
  double mean = 0;
  double deviation = 0;  // of the sample
};

template <typename Number>
Spread spread_of(const std::vector<Number>& samples) {
  const auto count = static_cast<double>(samples.size());
  const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
  double squares = 0;
  for (const Number sample : samples) squares += std::pow(static_cast<double>(sample) - mean, 2);
  return {mean, count > 1 ? std::sqrt(squares / (count - 1)) : 0};
}

std::vector<double> tokens_per_second(const BenchResult& result) {
  std::vector<double> rates;
  rates.reserve(result.samples_ns.size());
  for (const uint64_t nanoseconds : result.samples_ns) {
    rates.push_back(1e9 * static_cast<double>(result.test.prompt + result.test.generated) /
                    static_cast<double>(nanoseconds));
  }
  return rates;
}

// Only pure decoding, a token at a time, reads the weights once for each token.
std::optional<double> gigabytes_per_second(const BenchResult& result) {
  if (result.test.prompt > 0 || result.test.step > 1) return std::nullopt;
  return spread_of(tokens_per_second(result)).mean * static_cast<double>(result.bytes_per_token) / 1e9;
}

std::optional<double> step_milliseconds(const BenchResult& result) {
  if (result.test.prompt > 0) return std::nullopt;
  const size_t steps = result.test.generated / result.test.step;
  return spread_of(result.samples_ns).mean / 1e6 / static_cast<double>(steps);
}

std::string model_type(const BenchResult& result) {
  return fmt::format("{} {}", result.architecture, format_info(result.weights.format).name);
}

std::string backend_name(const BenchResult& result) {
  const std::string& name = result.device.backend;
  return name == "cpu" ? "CPU" : name == "vulkan" ? "Vulkan" : name == "opencl" ? "OpenCL" : name;
}

std::string test_name(const BenchTest& test) {
  std::string name = test.prompt > 0 ? fmt::format("pp{}", test.prompt) : "";
  if (test.generated > 0) name += fmt::format("{}tg{}", name.empty() ? "" : "+", test.generated);
  if (test.step > 1) name += fmt::format(" by {}", test.step);
  return test.depth > 0 ? fmt::format("{} @ d{}", name, test.depth) : name;
}

Json fields_of(const BenchResult& result) {
  const Spread time = spread_of(result.samples_ns);
  const Spread speed = spread_of(tokens_per_second(result));
  Json fields;
  fields["build_commit"] = build_info().commit;
  fields["cpu_info"] = result.device.gpu ? cpu_name() : result.device.name;
  fields["cpu_isa"] = result.device.instruction_set;
  fields["gpu_info"] = result.device.gpu ? result.device.name : "";
  fields["backends"] = backend_name(result);
  fields["model_filename"] = result.model_filename;
  fields["model_type"] = model_type(result);
  fields["model_size"] = result.weights.bytes;
  fields["model_n_params"] = result.weights.parameters;
  fields["n_batch"] = result.setup.batch;
  fields["n_ubatch"] = result.setup.micro_batch;
  fields["n_threads"] = result.device.threads;
  fields["type_k"] = cache_format_name(result.setup.key_format);
  fields["type_v"] = cache_format_name(result.setup.value_format);
  fields["n_gpu_layers"] = static_cast<int64_t>(result.setup.gpu_layers);
  fields["flash_attn"] = result.setup.flash_attention;
  fields["n_prompt"] = result.test.prompt;
  fields["n_gen"] = result.test.generated;
  fields["n_depth"] = result.test.depth;
  fields["test_time"] = fmt::format("{:%FT%TZ}", fmt::gmtime(static_cast<std::time_t>(result.start_time)));
  fields["avg_ns"] = std::llround(time.mean);
  fields["stddev_ns"] = std::llround(time.deviation);
  fields["avg_ts"] = speed.mean;
  fields["stddev_ts"] = speed.deviation;
  const std::optional<double> bandwidth = gigabytes_per_second(result);
  fields["weights_gb_per_s"] = bandwidth ? Json(*bandwidth) : Json();
  fields["n_step"] = result.test.step;
  const std::optional<double> step_time = step_milliseconds(result);
  fields["step_ms"] = step_time ? Json(*step_time) : Json();
  fields["samples_ns"] = result.samples_ns;
  fields["samples_ts"] = tokens_per_second(result);
  if (result.profile.empty()) return fields;
  fields["profile"] = profile_json(result);
  fields["profile"]["kernels"] = result.kernels.names();
  return fields;
}

std::string csv_rows(const BenchResult& result, bool with_header) {
  const Json fields = fields_of(result);
  std::string header;
  std::string row;
  for (const auto& [name, value] : fields.items()) {
    if (value.is_array()) continue;
    header += name + ',';
    row += '"';
    for (const char c : value.is_string() ? value.get<std::string>() : value.is_null() ? "" : to_text(value)) {
      row.append(c == '"' ? 2 : 1, c);
    }
    row += "\",";
  }
  header.back() = row.back() = '\n';
  return with_header ? header + row : row;
}

std::string table_rows(const BenchResult& result, BenchReport::Columns columns, bool with_header) {
  std::string header = "|";
  std::string rule = "|";
  std::string row = "|";
  const auto left = [&](std::string_view title, size_t width, const std::string& value) {
    header += fmt::format(" {:<{}} |", title, width);
    rule += fmt::format(" {:-<{}} |", "", width);
    row += fmt::format(" {:<{}} |", value, width);
  };
  const auto right = [&](std::string_view title, size_t width, const auto& value) {
    header += fmt::format(" {:>{}} |", title, width);
    rule += fmt::format(" {:->{}} |", ":", width);
    row += fmt::format(" {:>{}} |", value, width);
  };
  const double mebibytes = static_cast<double>(result.weights.bytes) / (1 << 20);
  const Spread speed = spread_of(tokens_per_second(result));
  const std::optional<double> bandwidth = gigabytes_per_second(result);
  left("model", 30, model_type(result));
  right("size", 10,
        mebibytes < 1024 ? fmt::format("{:.2f} MiB", mebibytes) : fmt::format("{:.2f} GiB", mebibytes / 1024));
  right("params", 10, format_parameters(result.weights.parameters));
  left("backend", 10, backend_name(result));
  if (columns.gpu_layers) right("ngl", 3, static_cast<int64_t>(result.setup.gpu_layers));
  right("threads", 7, result.device.threads);
  if (columns.batch) right("n_batch", 7, result.setup.batch);
  if (columns.micro_batch) right("n_ubatch", 8, result.setup.micro_batch);
  if (columns.cache_formats) {
    right("type_k", 6, cache_format_name(result.setup.key_format));
    right("type_v", 6, cache_format_name(result.setup.value_format));
  }
  if (columns.flash_attention) right("fa", 3, result.setup.flash_attention);
  right("test", 15, test_name(result.test));
  right("t/s", 20, fmt::format("{:.2f} ± {:.2f}", speed.mean, speed.deviation));
  const std::optional<double> step_time = step_milliseconds(result);
  if (columns.step) right("ms/step", 9, step_time ? fmt::format("{:.3f}", *step_time) : "");
  right("GB/s", 7, bandwidth ? fmt::format("{:.1f}", *bandwidth) : "");
  return with_header ? fmt::format("{}\n{}\n{}\n", header, rule, row) : row + '\n';
}

std::string profile_title(const BenchResult& result) {
  return fmt::format("{}, {}: {} thread{}, batch {}, cache {} and {}", model_type(result), test_name(result.test),
                     result.device.threads, result.device.threads == 1 ? "" : "s",
                     std::min(result.setup.batch, result.setup.micro_batch), cache_format_name(result.setup.key_format),
                     cache_format_name(result.setup.value_format));
}

}  // namespace

BenchReport::BenchReport(std::string format, Columns columns, Console& console)
    : format_(std::move(format)), columns_(columns), console_(console) {}

void BenchReport::add(const BenchResult& result) {
  if (format_ == "md") console_.print(table_rows(result, columns_, results_.empty()));
  if (format_ == "csv") console_.print(csv_rows(result, results_.empty()));
  if (format_ == "jsonl") console_.print(to_text(fields_of(result)) + '\n');
  results_.push_back(result);
}

void BenchReport::finish() {
  if (results_.empty()) return;
  if (format_ == "md") {
    for (const BenchResult& result : results_) {
      if (!result.profile.empty())
        console_.print(fmt::format("\n{}\n\n{}", profile_title(result), profile_table(result)));
    }
    console_.print(fmt::format("\nbuild: {} ({})\n", build_info().commit, build_info().version));
  }
  if (format_ == "json") {
    Json all = Json::array();
    for (const BenchResult& result : results_) all.push_back(fields_of(result));
    console_.print(to_text(all, 2) + '\n');
  }
}

}  // namespace tovrin::cli
