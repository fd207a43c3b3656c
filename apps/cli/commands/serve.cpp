#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <mutex>
#include <thread>

#include "base/environment.h"
#include "base/os.h"
#include "base/termination.h"
#include "cli/commands/runner.h"
#include "cli/generation_flags.h"
#include "cli/values.h"
#include "server/service.h"

namespace tovrin::cli {
namespace {

constexpr size_t kMaxQueue = server::kMaxConnections - 256;  // leaves connections for running replies and for /health

struct ServeFlags {
  ModelFlags model;
  ImageFlags images;
  TemplateFlags chat;
  std::shared_ptr<const Json> template_kwargs;
  GenerationSettings generation;
  SpeculationFlags speculation;
  std::optional<size_t> max_tokens;
  SamplerChanges sampler_changes;
  std::string host = "127.0.0.1";
  size_t port = 8080;
  std::string alias;
  size_t max_queue = 256;
  size_t idle_seconds = 300;
  size_t drain_seconds = 30;
  bool is_verbose = false;
  bool ends_with_input = false;
  server::ServiceOptions service;
  std::vector<std::string> needless;  // llama-server's flags that were given
};

// Loads models, on any thread, and is the console's only user while the server runs.
class ModelLoader {
 public:
  ModelLoader(const ServeFlags& flags, Console& console) : flags_(flags), console_(console) {}

  void note(std::string_view message) {
    const std::lock_guard lock(mutex_);
    console_.note(message);
  }

  // Cancels the job after SIGTERM too.
  Progress progress(Console::Unit unit = Console::Unit::kOther) {
    return [this, show = console_.progress(unit)](std::string_view what, uint64_t done, uint64_t total) {
      if (is_termination_pending()) throw Cancelled();
      const std::lock_guard lock(mutex_);
      show(what, done, total);
    };
  }

  std::unique_ptr<ServedModel> load(const std::filesystem::path& path, ModelFlags wanted) {
    const Checkpoint checkpoint = [&] {
      const std::lock_guard lock(mutex_);
      return open_model(path, wanted, console_, flags_.images);
    }();
    auto served = std::make_unique<ServedModel>(with_flags(open_text(path, wanted.name, wanted.side_files)));
    served->name = flags_.alias.empty() ? wanted.name : flags_.alias;

    wanted.options.notify = [this](std::string_view message) { note(message); };
    wanted.options.may_cut_steps = true;
    const Plan plan = served->load(checkpoint, wanted.options, flags_.speculation.wanted, progress(), flags_.max_queue);
    note(fmt::format("loaded {} on {}: {} at a time, with up to {} tokens of context each", served->name,
                     describe(plan), plan.limits.sequences, plan.limits.context));
    return served;
  }

  std::vector<server::ModelOffer> cached_models() {
    std::vector<server::ModelOffer> offers;
    for (const CachedModel& cached : list_models(HubSettings::from_environment())) {
      ModelFlags wanted = flags_.model;
      wanted.name = cached.name;
      const auto load_it = [this, wanted, path = cached.path] { return load(path, wanted); };
      if (cached.complete) offers.push_back({cached.name, cached.short_name, load_it});
    }
    return offers;
  }

 private:
  ServedModel with_flags(TextAssets assets) {
    ChatRequest defaults{.template_kwargs = flags_.template_kwargs};
    if (flags_.chat.file || !assets.chat_templates.empty()) apply(flags_.chat, "/v1/completions", assets, defaults);
    for (const std::string& line : assets.notes) note(line);
    ServedModel served(std::move(assets), flags_.generation);
    served.template_kwargs = defaults.template_kwargs;
    served.settings.max_tokens = flags_.max_tokens.value_or(served.settings.max_tokens);
    for (const auto& change : flags_.sampler_changes) change(served.settings.sampler);
    with_subject("the model's generation settings", [&] { validate(served.settings.sampler); });
    return served;
  }

  const ServeFlags& flags_;
  Console& console_;
  std::mutex mutex_;
};

// A file may have comments, as llama-server's may.
void add_api_keys(std::vector<std::string>& keys, std::string_view text, char separator) {
  const size_t before = keys.size();
  for (const std::string_view key : split(text, separator)) {
    if (!key.empty() && (separator != '\n' || !key.starts_with('#'))) keys.emplace_back(key);
  }
  if (keys.size() == before) fail("the API key is empty");
}

server::ServiceOptions service_options(const ServeFlags& flags, ModelLoader& loader) {
  server::ServiceOptions options = flags.service;
  const std::string keys = first_variable({"TOVRIN_API_KEY", "LLAMA_API_KEY"});
  if (options.access.keys.empty() && !keys.empty()) add_api_keys(options.access.keys, keys, ',');
  const bool is_loopback = flags.host == "localhost" || flags.host == "::1" || flags.host.starts_with("127.");
  if (!is_loopback && options.access.keys.empty()) {
    loader.note(fmt::format("anyone who can reach {} can use the server. --api-key asks them for a key", flags.host));
  }
  options.access.hosts.push_back(flags.host);
  options.on_failure = [&loader](std::string_view message) {
    loader.note(fmt::format("a request failed: {}", message));
  };
  if (flags.is_verbose) options.on_reply = [&loader](const Reply& reply) { loader.note(speed_line(reply)); };
  return options;
}

std::unique_ptr<server::ModelStore> open_store(const ServeFlags& flags, ModelLoader& loader) {
  if (flags.model.name.empty()) {
    const size_t count = loader.cached_models().size();
    loader.note(fmt::format("requests may name any of the models that `tovrin list` shows: {} now", count));
    return std::make_unique<server::ModelStore>([&loader] { return loader.cached_models(); }, flags.max_queue);
  }
  const std::filesystem::path path =
      resolve_model(flags.model.name, download_settings(), ModelParts::kAll, loader.progress(Console::Unit::kBytes));
  return std::make_unique<server::ModelStore>(loader.load(path, flags.model));
}

// Leaves by Cancelled, after a signal.
void serve_until_signal(const ServeFlags& flags, Console& console) {
  using std::chrono::seconds;
  constexpr std::chrono::milliseconds kTick(25);
  ModelLoader loader(flags, console);
  server::Service service(service_options(flags, loader));
  const server::HttpServer http(flags.host, static_cast<int>(flags.port),
                                [&](const server::HttpRequest& request) { return service.handle(request); });
  std::unique_ptr<server::ModelStore> store = open_store(flags, loader);
  const std::string host = flags.host.find(':') == std::string::npos ? flags.host : fmt::format("[{}]", flags.host);
  console.clear_progress();
  service.open(std::move(store));
  const auto wait_for_requests = [&](seconds longest, const auto& each_tick) {
    const auto deadline = std::chrono::steady_clock::now() + longest;
    while (service.active_requests() > 0 && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(kTick);
      each_tick();
    }
  };
  try {
    write_stream(Stream::kOutput, fmt::format("listening on http://{}:{}\n", host, http.port()));
    while (!is_termination_pending()) {
      std::this_thread::sleep_for(kTick);
      console.interrupts().check();
      if (flags.idle_seconds == 0) continue;
      if (const auto name = service.models().unload_if_idle(seconds(flags.idle_seconds))) {
        loader.note(fmt::format("unloaded {}, which was idle", *name));
      }
    }
    service.drain();
    wait_for_requests(seconds(flags.drain_seconds), [&] { console.interrupts().check(); });
    throw Cancelled();
  } catch (...) {
    service.abort();  // The listener is about to wait for its handlers.
    // Once stopped, httplib starts no stream, even one whose headers it has sent. So each gives its error first.
    wait_for_requests(seconds(1), [] {});
    throw;
  }
}

bool has_more_input() {
  std::array<char, 256> ignored{};
  try {
    return read_input(ignored) > 0;
  } catch (const Error&) {
    return false;
  }
}

// A pipe from the parent is closed however the parent ends. Then nobody is left to kill us if a driver hangs.
void terminate_after_input(size_t drain_seconds) {
  constexpr size_t kGraceSeconds = 10;
  while (has_more_input()) {
  }
  request_termination();
  std::this_thread::sleep_for(std::chrono::seconds(drain_seconds + kGraceSeconds));
  std::_Exit(EXIT_FAILURE);
}

void serve(ServeFlags& flags, Console& console) {
  os::share_one_heap();
  if (flags.model.name.empty() && !flags.speculation.draft_model.empty()) {
    throw UsageError("--model-draft needs a model to guess for");
  }
  if (flags.model.name.empty() && !flags.images.mmproj.empty()) throw UsageError("--mmproj needs a model to see for");
  if (flags.model.name.empty() && !flags.alias.empty()) throw UsageError("--alias needs a model to stand for");
  if (!flags.needless.empty()) {
    console.note(fmt::format("these flags are not needed, and change nothing: {}", fmt::join(flags.needless, ", ")));
  }
  locate_draft_model(flags.speculation, console.progress(Console::Unit::kBytes));
  if (std::string& mmproj = flags.images.mmproj; !mmproj.empty()) {  // now, while SIGTERM still ends a download
    mmproj = locate_model(mmproj, ModelParts::kImageEncoder, console).string();
  }
  const Interrupts::Deferral deferral(console.interrupts());
  defer_termination();
  if (flags.ends_with_input) std::thread(terminate_after_input, flags.drain_seconds).detach();
  try {
    serve_until_signal(flags, console);
  } catch (const Cancelled&) {
    console.interrupts().check();  // Only SIGTERM is a success.
  }
}

// What these ask of llama-server is always so here, or has no meaning.
std::vector<Flag> needless_flags(std::vector<std::string>& given) {
  constexpr auto kNamesAndValues = std::to_array<std::pair<const char*, const char*>>({
      {"--jinja", ""},
      {"-fa,--flash-attn", "[on|off|auto|0|1]"},
      {"-cb,--cont-batching", ""},
      {"-kvu,--kv-unified", ""},
      {"--metrics", ""},
      {"--no-mmap", ""},
      {"--mlock", ""},
      {"--no-warmup", ""},
      {"--no-context-shift", ""},
      {"--cache-reuse", "N"},
      {"-ub,--ubatch-size", "N"},
      {"-tb,--threads-batch", "N"},
      {"--threads-http", "N"},
      {"--reasoning-format", "NAME"},
      {"--swa-full", ""},
      {"--keep", "N"},
      {"-cram,--cache-ram", "N"},
      {"-to,--timeout", "N"},
      {"-ngld,--n-gpu-layers-draft", "N"},
      {"--draft,--draft-max", "N"},
      {"--draft-min", "N"},
  });
  std::vector<Flag> flags;
  for (const auto& [names, value_name] : kNamesAndValues) {
    const std::string_view name = split(names, ',').back();
    flags.push_back({names, value_name, "Accepted for llama-server's sake",
                     [&given, name](const std::string& /*value*/) { given.emplace_back(name); }});
  }
  return flags;
}

// People copy these from a browser, so a port after the name does not count.
void add_hosts(std::vector<std::string>& hosts, std::string_view list) {
  for (const std::string_view host : split(list, ',')) {
    if (host.find("://") != host.npos) fail("expected a name such as chat.example.com");
    hosts.emplace_back(host.substr(0, host.find(':')));
  }
}

// Nor does a slash after an origin.
void add_origins(std::vector<std::string>& origins, std::string_view list) {
  for (const std::string_view origin : split(list, ',')) {
    if (origin != "*" && origin != "null" && origin.find("://") == origin.npos) {
      fail("expected an origin such as http://localhost:3000");
    }
    origins.emplace_back(origin.substr(0, origin.find_last_not_of('/') + 1));
  }
}

}  // namespace

Command serve_command() {
  const auto flags = std::make_shared<ServeFlags>();
  flags->model.options.sequences = 0;
  server::Access& access = flags->service.access;
  Command command{"serve", "Answer OpenAI's and Anthropic's APIs over HTTP, with a chat page",
                  model_flags(flags->model), [flags](Console& console) { serve(*flags, console); }};
  const auto set_parallel = [flags](const std::string& value) {
    flags->model.options.sequences = value == "-1" ? 0 : parse_count(value, 0, 128);
  };
  const auto set_kwargs = [flags](const std::string& value) {
    flags->template_kwargs = std::make_shared<const Json>(parse_json(value));
    if (!flags->template_kwargs->is_object()) fail("expected a JSON object");
  };
  const auto set_budget = [flags](const std::string& value) {
    if (parse_choice(value, {"0", "-1"}) == "0") flags->chat.think = "off";
  };
  command.add({
      {"--reasoning-budget", "N", "llama-server's: 0 is --think off, and -1 is no limit", set_budget},
      {"-hf,-hfr,--hf-repo", "MODEL", "The same as the first argument", model_name_flags(flags->model.name).back().set},
      {"--host", "ADDRESS", "Listen here; 127.0.0.1 by default", store(flags->host)},
      {"--port", "N", "8080 by default; 0 picks a free one", store_count(flags->port, 0, 65535)},
      {"-a,--alias", "NAME", "The model's name in the APIs", store(flags->alias)},
      {"-np,--parallel", "N", "Replies at a time; by default, as many up to 8 as fit", set_parallel},
      {"--max-queue", "N", "Requests that may wait; 256 by default", store_count(flags->max_queue, 1, kMaxQueue)},
      {"--idle-seconds", "N", "Without MODEL: unload a model after this long; 300 by default, and 0 is never",
       store_count(flags->idle_seconds, 0, UINT32_MAX)},
      {"--drain-seconds", "N", "After SIGTERM, let replies finish for this long; 30 by default",
       store_count(flags->drain_seconds, 0, UINT32_MAX)},
      {"--end-with-input", "", "Take the end of standard input for SIGTERM, and so end with the parent",
       store(flags->ends_with_input, true)},
      {"--api-key", "KEYS", "Ask for one of these keys; by default, those in TOVRIN_API_KEY",
       [&access](const std::string& value) { add_api_keys(access.keys, value, ','); }},
      {"--api-key-file", "FILE", "The same, with a key on each line",
       [&access](const std::string& value) { add_api_keys(access.keys, read_text(value), '\n'); }},
      {"--allow-host", "NAMES", "Answer to these host names too; * is any",
       [&access](const std::string& value) { add_hosts(access.hosts, value); }},
      {"--cors-origin", "ORIGINS", "Let pages of these origins call; * is any",
       [&access](const std::string& value) { add_origins(access.origins, value); }},
      {"--no-webui", "", "Serve no chat page", store(flags->service.has_page, false)},
      {"-v,--verbose", "", "Print the counts and speeds of each reply", store(flags->is_verbose, true)},
      {"--chat-template-kwargs", "JSON", "Variables for the chat template", set_kwargs},
  });
  command.add(template_flags(flags->chat));
  command.add(generation_flags(flags->generation, flags->max_tokens, flags->sampler_changes));
  command.add(encoder_flags(flags->images));
  command.add(speculation_flags(flags->speculation));
  command.add(needless_flags(flags->needless));
  return command;
}

}  // namespace tovrin::cli
