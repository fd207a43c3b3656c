// Follows llama-bench's method, so that the figures compare: one warm-up, random tokens, no sampling, and logits only
// for the last token of a prompt.
#include <algorithm>
#include <chrono>
#include <ctime>
#include <random>

#include "base/arithmetic.h"
#include "cli/commands/bench_report.h"
#include "cli/values.h"
#include "engine/session.h"

namespace tovrin::cli {
namespace {

constexpr size_t kMaxTests = 100'000;

// An empty list stands for its flag's default.
struct BenchFlags {
  std::vector<std::string> models;
  ModelFlags model;
  std::vector<size_t> prompts, generations, depths, steps, threads, batches, micro_batches, gpu_layers;
  std::vector<BenchTest> prompts_with_generation;
  std::vector<int> flash_attention;
  std::vector<WeightFormat> key_formats, value_formats;
  size_t repetitions = 5;
  bool warm_up = true;
  bool profile = false;
  std::string format = "md";
};

template <typename Value>
std::vector<Value> or_default(const std::vector<Value>& values, std::type_identity_t<Value> fallback) {
  return values.empty() ? std::vector<Value>{fallback} : values;
}

template <typename Value>
void add_combination(std::vector<Value>& combinations, Value combination) {
  if (combinations.size() == kMaxTests) throw UsageError(fmt::format("the lists make more than {} tests", kMaxTests));
  combinations.push_back(combination);
}

std::vector<BenchTest> tests_of(const BenchFlags& flags) {
  std::vector<BenchTest> tests;
  for (const size_t depth : or_default(flags.depths, 0)) {
    const auto add = [&](size_t prompt, size_t generated) {
      if (generated > 0) {
        for (const size_t step : or_default(flags.steps, 1)) {
          add_combination(tests, {prompt, round_up(generated, step), depth, step});
        }
      } else if (prompt > 0) {
        add_combination(tests, {prompt, 0, depth});
      }
    };
    for (const size_t prompt : or_default(flags.prompts, 512)) add(prompt, 0);
    for (const size_t generated : or_default(flags.generations, 128)) add(0, generated);
    for (const BenchTest& test : flags.prompts_with_generation) add(test.prompt, test.generated);
  }
  if (tests.empty()) throw UsageError("there is nothing to measure: -p and -n are both 0");
  return tests;
}

// Replaces each setup with one for each of `values`.
template <typename Value>
void vary(std::vector<BenchSetup>& setups, Value BenchSetup::* member, const std::vector<Value>& values) {
  if (values.empty()) return;
  for (BenchSetup setup : std::exchange(setups, {})) {
    for (const Value& value : values) {
      setup.*member = value;
      add_combination(setups, setup);
    }
  }
}

// A step has the smaller of -b and -ub. Either one alone sets it.
std::vector<BenchSetup> setups_of(const BenchFlags& flags) {
  std::vector<BenchSetup> setups(1);
  vary(setups, &BenchSetup::gpu_layers, flags.gpu_layers);
  vary(setups, &BenchSetup::batch, flags.batches);
  vary(setups, &BenchSetup::micro_batch, flags.micro_batches);
  vary(setups, &BenchSetup::key_format, flags.key_formats);
  vary(setups, &BenchSetup::value_format, flags.value_formats);
  vary(setups, &BenchSetup::flash_attention, flags.flash_attention);
  vary(setups, &BenchSetup::threads, flags.threads);
  for (BenchSetup& setup : setups) {
    if (setup.micro_batch == 0) setup.micro_batch = setup.batch > 0 ? setup.batch : ModelOptions().batch;
    if (setup.batch == 0) setup.batch = setup.micro_batch;
  }
  return setups;
}

size_t longest_step(const std::vector<BenchTest>& tests, const std::vector<BenchSetup>& setups) {
  const size_t step = std::ranges::max(tests, {}, &BenchTest::step).step;
  for (const BenchSetup& setup : setups) {
    const size_t batch = std::min(setup.batch, setup.micro_batch);
    if (step > batch) throw UsageError(fmt::format("--step {} is more than the batch of {}. Raise -b", step, batch));
  }
  return step;
}

size_t context_for(const std::vector<BenchTest>& tests, size_t requested) {
  size_t needed = 0;
  for (const BenchTest& test : tests) needed = std::max(needed, test.depth + test.prompt + test.generated);
  if (requested > 0 && requested < needed) {
    fail("the longest test has {} tokens, but the context holds {}. Raise -c, or leave it out", needed, requested);
  }
  return std::max(needed, requested);
}

// All the weights, less the experts that a token does not use, and less an embedding table that is not also the output
// matrix: a token reads one row of that.
uint64_t bytes_per_token(const Checkpoint& checkpoint, const Graph& graph) {
  const auto embedding = checkpoint.tensors.find("token_embd.weight");
  const bool looked_up_only = embedding != checkpoint.tensors.end() && checkpoint.tensors.contains("output.weight");
  uint64_t bytes = weight_totals(checkpoint).bytes - (looked_up_only ? embedding->second.bytes() : 0);
  if (!graph.lookups.empty()) bytes -= graph.lookups[0].table.bytes();
  for (const Tensor& matrix : graph.matrices) {
    if (matrix.experts > 1)
      bytes -= matrix.bytes() / matrix.experts * (matrix.experts - checkpoint.settings.experts.used);
  }
  return bytes;
}

// A loaded model, and the session that its tests share.
class Bench {
 public:
  Bench(PlannedModel planned, ModelOptions options, Console& console)
      : options_(std::move(options)), session_(load_model(std::move(planned), console.progress(), console)) {}

  bool serves(const ModelOptions& options) const {
    return options.threads == options_.threads && options.batch == options_.batch &&
           options.gpu_layers == options_.gpu_layers && options.key_format == options_.key_format &&
           options.value_format == options_.value_format;
  }

  const Graph& graph() const { return session_.model().graph(); }
  const Plan& plan() const { return session_.model().plan(); }

  // The depth is filled once, and each later run returns to it.
  void go_to_depth(size_t depth, const Progress& progress) {
    const size_t reached = session_.rewind(std::min(depth, session_.tokens().size()));
    if (reached < depth) session_.feed(random_tokens(depth - reached), progress);
    if (depth > 0) session_.snapshot();
  }

  uint64_t time_ns(const BenchTest& test, const Interrupts& interrupts, std::shared_ptr<Profile> profile = {}) {
    const Progress check = [&](std::string_view, uint64_t, uint64_t) { interrupts.check(); };
    const std::vector<Token> prompt = random_tokens(test.prompt);
    const std::vector<Token> generated = random_tokens(test.generated);
    session_.model().set_profile(std::move(profile));
    const auto start = std::chrono::steady_clock::now();
    if (!prompt.empty()) session_.feed(prompt, check);
    for (size_t done = 0; done < generated.size(); done += test.step) {
      interrupts.check();
      const Chunk chunk{&session_, std::span(generated).subspan(done, test.step), test.step};
      session_.model().step({&chunk, 1});
      session_.commit(test.step);
    }
    const std::chrono::nanoseconds time = std::chrono::steady_clock::now() - start;
    session_.model().set_profile({});
    return static_cast<uint64_t>(time.count());
  }

 private:
  std::vector<Token> random_tokens(size_t count) {
    std::vector<Token> tokens(count);
    for (Token& token : tokens) token = static_cast<Token>(random_() % session_.model().vocabulary_size());
    return tokens;
  }

  ModelOptions options_;
  Session session_;
  std::minstd_rand random_{std::random_device()()};
};

void measure(Bench& bench, const BenchFlags& flags, BenchResult& result, Console& console) {
  const BenchTest& test = result.test;
  if (flags.warm_up) {
    // Two steps, since recurrent state takes turns between two slots.
    bench.go_to_depth(test.depth, console.progress());
    bench.time_ns({test.prompt, std::min(test.generated, 2 * test.step), test.depth, test.step}, console.interrupts());
  }
  const std::shared_ptr<Profile> profile = flags.profile ? std::make_shared<Profile>(bench.graph()) : nullptr;
  const Progress progress = console.progress();
  result.samples_ns.clear();
  while (result.samples_ns.size() < flags.repetitions) {
    bench.go_to_depth(test.depth, progress);
    progress("measuring", result.samples_ns.size(), flags.repetitions);
    result.samples_ns.push_back(bench.time_ns(test, console.interrupts(), profile));
  }
  if (profile) result.profile = profile->groups();
}

// So that a mistake in the last name does not wait for the first model's tests.
std::vector<Checkpoint> open_models(const BenchFlags& flags, Console& console) {
  std::vector<Checkpoint> checkpoints;
  checkpoints.reserve(flags.models.size());
  ModelFlags model = flags.model;
  for (const std::string& name : flags.models) {
    model.name = name;
    checkpoints.push_back(open_model(locate_model(name, ModelParts::kAll, console), model, console));
  }
  return checkpoints;
}

void measure_all(const BenchFlags& flags, BenchReport& report, Console& console) {
  const std::vector<BenchTest> tests = tests_of(flags);
  const std::vector<BenchSetup> setups = setups_of(flags);
  ModelOptions options = flags.model.options;
  options.context = context_for(tests, options.context);
  options.outputs = longest_step(tests, setups);
  options.snapshots = 1;  // at the depth
  const std::vector<Checkpoint> checkpoints = open_models(flags, console);

  const Interrupts::Deferral so_that_finished_tests_are_reported(console.interrupts());
  std::string device_line;
  const auto name_device = [&](const Plan& plan) {
    const std::string line = describe(plan);
    if (std::exchange(device_line, line) != line) console.note("device " + line);
  };
  for (size_t i = 0; i < checkpoints.size(); ++i) {
    const Checkpoint& checkpoint = checkpoints[i];
    BenchResult result{flags.models[i], checkpoint.settings.architecture, weight_totals(checkpoint)};
    std::optional<Bench> bench;
    for (const BenchSetup& setup : setups) {
      options.threads = setup.threads;
      options.batch = std::min(setup.batch, setup.micro_batch);
      if (!flags.gpu_layers.empty()) options.gpu_layers = setup.gpu_layers;
      options.key_format = setup.key_format;
      options.value_format = setup.value_format;
      if (!bench || !bench->serves(options)) {
        bench.reset();
        PlannedModel planned = plan_model(checkpoint, options, console);
        name_device(planned.plan);
        result.bytes_per_token = bytes_per_token(checkpoint, planned.graph);
        if (flags.profile) result.limits = planned.backend->measure_limits();
        bench.emplace(std::move(planned), options, console);
        name_device(bench->plan());
      }
      result.setup = setup;
      for (const BenchTest& test : tests) {
        result.test = test;
        result.start_time = std::time(nullptr);
        measure(*bench, flags, result, console);
        result.device = bench->plan().device;
        result.kernels = bench->plan().kernels;
        if (flags.gpu_layers.empty()) result.setup.gpu_layers = result.device.gpu ? SIZE_MAX : 0;
        report.add(result);
      }
    }
  }
}

void run_bench(const BenchFlags& flags, Console& console) {
  require_model_name(flags.models.empty() ? "" : flags.models.front());
  if (flags.profile && flags.format == "csv") throw UsageError("--profile goes with -o md, json or jsonl");
  const auto has_8_bits = [](const std::vector<WeightFormat>& list) {
    return std::ranges::count(list, WeightFormat::Q8_0) > 0;
  };
  const BenchReport::Columns columns = {
      .gpu_layers = !flags.gpu_layers.empty(),
      .batch = !flags.batches.empty(),
      .micro_batch = !flags.micro_batches.empty(),
      .flash_attention = !flags.flash_attention.empty(),
      .cache_formats = has_8_bits(flags.key_formats) || has_8_bits(flags.value_formats),
      .step = !flags.steps.empty()};
  BenchReport report(flags.format, columns, console);
  try {
    measure_all(flags, report, console);
  } catch (...) {
    report.finish();
    throw;
  }
  report.finish();
  if (std::ranges::count(flags.flash_attention, 0) > 0) console.note("-fa had no effect: attention is always fused");
}

auto append_counts(std::vector<size_t>& list, uint64_t least, uint64_t most) {
  return [&list, least, most](const std::string& value) {
    const std::vector<size_t> counts = parse_counts(value, least, most);
    list.insert(list.end(), counts.begin(), counts.end());
  };
}

auto append_formats(std::vector<WeightFormat>& list) {
  return [&list](const std::string& value) {
    for (const std::string_view item : split(value, ',')) list.push_back(parse_cache_format(item));
  };
}

int parse_flash_attention(std::string_view text) {
  const std::string choice = parse_choice(text, {"on", "off", "auto", "1", "0", "-1"});
  if (choice == "auto" || choice == "-1") return -1;
  return choice == "on" || choice == "1" ? 1 : 0;
}

}  // namespace

Command bench_command() {
  const auto flags = std::make_shared<BenchFlags>();
  const auto add_models = [flags](const std::string& value) {
    std::error_code ignored;
    if (std::filesystem::exists(value, ignored)) return flags->models.push_back(value);
    for (const std::string_view name : split(value, ',')) flags->models.emplace_back(name);
  };
  const auto add_prompt_with_generation = [flags](const std::string& value) {
    const std::vector<size_t> counts = parse_counts(value, 0, kMaxTokens);
    if (counts.size() != 2) fail("expected two numbers, such as 512,128, found '{}'", value);
    flags->prompts_with_generation.push_back({counts[0], counts[1]});
  };
  const auto add_gpu_layers = [flags](const std::string& value) {
    for (const std::string_view item : split(value, ',')) {
      if (item.find('-', 1) == std::string_view::npos) {
        flags->gpu_layers.push_back(parse_gpu_layers(item));
      } else {
        append_counts(flags->gpu_layers, 0, kMaxTokens)(std::string(item));
      }
    }
  };
  const auto add_flash_attention = [flags](const std::string& value) {
    for (const std::string_view item : split(value, ',')) flags->flash_attention.push_back(parse_flash_attention(item));
  };
  Command command{
      "bench",
      "Measure speed, with llama-bench's flags and method",
      {
          {"MODEL", "", "A model, or a list of them", add_models},
          {"-m,--model", "LIST", "The same as the first argument", add_models},
          {"-p,--n-prompt", "LIST", "Prompt lengths, such as 512,1024 or 64-512*2; 512 by default",
           append_counts(flags->prompts, 0, kMaxTokens)},
          {"-n,--n-gen", "LIST", "Tokens to generate; 128 by default",
           append_counts(flags->generations, 0, kMaxTokens)},
          {"-pg,--prompt-gen", "P,N", "A prompt and a generation, timed together", add_prompt_with_generation},
          {"-d,--n-depth", "LIST", "Tokens already in the context", append_counts(flags->depths, 0, kMaxTokens)},
          {"--step", "LIST", "Tokens in each step of a generation, with logits for all; 1 by default",
           append_counts(flags->steps, 1, kMaxBatch)},
          {"-r,--repetitions", "N", "Runs of each test; 5 by default", store_count(flags->repetitions, 1, kMaxTests)},
          {"-t,--threads", "LIST", "Threads; by default, one for each core",
           append_counts(flags->threads, 0, kMaxThreads)},
          {"-b,--batch-size", "LIST", "Tokens in a step; 512 by default", append_counts(flags->batches, 1, kMaxBatch)},
          {"-ub,--ubatch-size", "LIST", "The same; with both, the smaller counts",
           append_counts(flags->micro_batches, 1, kMaxBatch)},
          {"-ctk,--cache-type-k", "LIST", "Formats of the cached keys: f16 or q8_0",
           append_formats(flags->key_formats)},
          {"-ctv,--cache-type-v", "LIST", "Formats of the cached values", append_formats(flags->value_formats)},
          {"-ngl,--n-gpu-layers", "LIST", "Layers on the GPU", add_gpu_layers},
          {"-fa,--flash-attn", "LIST", "on, off or auto; attention is fused in any case", add_flash_attention},
          {"--no-warmup", "", "Skip the untimed first run", store(flags->warm_up, false)},
          {"--profile", "", "Show each op's time, bandwidth and arithmetic rate", store(flags->profile, true)},
          {"-o,--output", "FORMAT", "md, json, jsonl or csv",
           store_choice(flags->format, {"md", "json", "jsonl", "csv"})},
      },
      [flags](Console& console) { run_bench(*flags, console); }};
  command.add(plan_flags(flags->model));
  return command;
}

}  // namespace tovrin::cli
