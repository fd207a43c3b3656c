// Follows llama-bench's method, so that the figures compare: one warm-up, random tokens, no sampling, and logits only
// for the last token of a prompt.
#include <algorithm>
#include <chrono>
#include <ctime>
#include <random>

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
  std::vector<size_t> prompts, generations, depths, threads, batches, micro_batches, gpu_layers;
  std::vector<BenchTest> prompts_with_generation;
  std::vector<int> flash_attention;
  size_t repetitions = 5;
  bool warm_up = true;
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
      if (prompt + generated > 0) add_combination(tests, {prompt, generated, depth});
    };
    for (const size_t prompt : or_default(flags.prompts, 512)) add(prompt, 0);
    for (const size_t generated : or_default(flags.generations, 128)) add(0, generated);
    for (const BenchTest& test : flags.prompts_with_generation) add(test.prompt, test.generated);
  }
  if (tests.empty()) throw UsageError("there is nothing to measure: -p and -n are both 0");
  return tests;
}

// A step has the smaller of -b and -ub. Either one alone sets it.
std::vector<BenchSetup> setups_of(const BenchFlags& flags) {
  std::vector<BenchSetup> setups;
  for (const size_t gpu_layers : or_default(flags.gpu_layers, 0)) {
    for (const size_t batch : or_default(flags.batches, 0)) {
      for (const size_t micro_batch : or_default(flags.micro_batches, batch > 0 ? batch : ModelOptions().batch)) {
        for (const int flash_attention : or_default(flags.flash_attention, -1)) {
          for (const size_t threads : or_default(flags.threads, 0)) {
            add_combination(setups,
                            {gpu_layers, batch > 0 ? batch : micro_batch, micro_batch, flash_attention, threads});
          }
        }
      }
    }
  }
  return setups;
}

size_t context_for(const std::vector<BenchTest>& tests, size_t requested) {
  size_t needed = 0;
  for (const BenchTest& test : tests) needed = std::max(needed, test.depth + test.prompt + test.generated);
  if (requested > 0 && requested < needed) {
    fail("the longest test has {} tokens, but the context holds {}. Raise -c, or leave it out", needed, requested);
  }
  return std::max(needed, requested);
}

// All the weights, less an embedding table that is not also the output matrix: a token reads one row of that.
uint64_t bytes_per_token(const Checkpoint& checkpoint) {
  const auto embedding = checkpoint.tensors.find("token_embd.weight");
  const bool looked_up_only = embedding != checkpoint.tensors.end() && checkpoint.tensors.contains("output.weight");
  return weight_totals(checkpoint).bytes - (looked_up_only ? embedding->second.bytes() : 0);
}

// A loaded model, and the session that its tests share.
class Bench {
 public:
  Bench(const Checkpoint& checkpoint, const ModelOptions& options, Console& console)
      : options_(options), session_(std::make_shared<Model>(checkpoint, options, console.progress())) {}

  bool serves(const ModelOptions& options) const {
    return options.threads == options_.threads && options.batch == options_.batch;
  }

  const DeviceProfile& device() const { return session_.model().plan().device; }

  // The depth is filled once, and each later run returns to it.
  void go_to_depth(size_t depth, const Progress& progress) {
    const size_t reached = session_.rewind(std::min(depth, session_.tokens().size()));
    if (reached < depth) session_.feed(random_tokens(depth - reached), progress);
    if (depth > 0) session_.snapshot();
  }

  uint64_t time_ns(size_t prompt_length, size_t generated_length, const Interrupts& interrupts) {
    const Progress check = [&](std::string_view, uint64_t, uint64_t) { interrupts.check(); };
    const std::vector<Token> prompt = random_tokens(prompt_length);
    const std::vector<Token> generated = random_tokens(generated_length);
    const auto start = std::chrono::steady_clock::now();
    if (!prompt.empty()) session_.feed(prompt, check);
    for (const Token& token : generated) {
      interrupts.check();
      session_.feed({&token, 1});
    }
    return static_cast<uint64_t>(std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count());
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

std::vector<uint64_t> measure(Bench& bench, const BenchTest& test, const BenchFlags& flags, Console& console) {
  if (flags.warm_up) {
    bench.go_to_depth(test.depth, console.progress());
    bench.time_ns(test.prompt, std::min<size_t>(test.generated, 1), console.interrupts());
  }
  std::vector<uint64_t> samples;
  const Progress progress = console.progress();
  while (samples.size() < flags.repetitions) {
    bench.go_to_depth(test.depth, progress);
    progress("measuring", samples.size(), flags.repetitions);
    samples.push_back(bench.time_ns(test.prompt, test.generated, console.interrupts()));
  }
  return samples;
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
  const std::vector<Checkpoint> checkpoints = open_models(flags, console);

  const Interrupts::Deferral so_that_finished_tests_are_reported(console.interrupts());
  std::string device_line;
  for (size_t i = 0; i < checkpoints.size(); ++i) {
    const Checkpoint& checkpoint = checkpoints[i];
    BenchResult result{flags.models[i], checkpoint.settings.architecture, weight_totals(checkpoint),
                       bytes_per_token(checkpoint)};
    std::optional<Bench> bench;
    for (const BenchSetup& setup : setups) {
      options.threads = setup.threads;
      options.batch = std::min(setup.batch, setup.micro_batch);
      if (!bench || !bench->serves(options)) {
        bench.reset();
        const std::string line = describe(plan_model(checkpoint, options).device);
        if (std::exchange(device_line, line) != line) console.note("device " + line);
        bench.emplace(checkpoint, options, console);
      }
      result.device = bench->device();
      result.setup = setup;
      for (const BenchTest& test : tests) {
        result.test = test;
        result.start_time = std::time(nullptr);
        result.samples_ns = measure(*bench, test, flags, console);
        report.add(result);
      }
    }
  }
}

void run_bench(const BenchFlags& flags, Console& console) {
  require_model_name(flags.models.empty() ? "" : flags.models.front());
  const BenchReport::Columns columns = {!flags.gpu_layers.empty(), !flags.batches.empty(), !flags.micro_batches.empty(),
                                        !flags.flash_attention.empty()};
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
    flags->model.gpu_layers = std::ranges::max(flags->gpu_layers);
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
          {"-r,--repetitions", "N", "Runs of each test; 5 by default", store_count(flags->repetitions, 1, kMaxTests)},
          {"-t,--threads", "LIST", "Threads; by default, one for each core",
           append_counts(flags->threads, 0, kMaxThreads)},
          {"-b,--batch-size", "LIST", "Tokens in a step; 512 by default", append_counts(flags->batches, 1, kMaxBatch)},
          {"-ub,--ubatch-size", "LIST", "The same; with both, the smaller counts",
           append_counts(flags->micro_batches, 1, kMaxBatch)},
          {"-ngl,--n-gpu-layers", "LIST", "Layers on the GPU", add_gpu_layers},
          {"-fa,--flash-attn", "LIST", "on, off or auto; attention is fused in any case", add_flash_attention},
          {"--no-warmup", "", "Skip the untimed first run", store(flags->warm_up, false)},
          {"-o,--output", "FORMAT", "md, json, jsonl or csv",
           store_choice(flags->format, {"md", "json", "jsonl", "csv"})},
      },
      [flags](Console& console) { run_bench(*flags, console); }};
  command.add(plan_flags(flags->model));
  return command;
}

}  // namespace tovrin::cli
