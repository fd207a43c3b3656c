#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "base/progress.h"
#include "base/token.h"
#include "formats/checkpoint.h"

namespace tovrin {

class Profile;
class Session;

struct ModelOptions {
  std::string device = "auto";
  std::string cpu_isa;   // the best instruction set to use; empty for all that the CPU has
  size_t threads = 0;    // 0 for the cores that we may use
  size_t context = 0;    // positions in each sequence; 0 for the trained context, or as much of it as fits
  size_t batch = 512;    // tokens in a step
  size_t outputs = 1;    // rows of logits in a step
  size_t sequences = 1;  // sessions at a time
  std::optional<uint64_t> memory_bytes;         // instead of what the system says is available
  size_t snapshots = 0;                         // that each session keeps; 0 for 3 to 16, as memory allows
  WeightFormat key_format = WeightFormat::F16;  // of the attention cache: F16 or Q8_0
  WeightFormat value_format = WeightFormat::F16;
  std::filesystem::path pack_folder;  // for experts that do not fit in memory; empty for the user's cache
  Notify notify;                      // kept for as long as the model is
};

// Everything that is worked out before a weight is read. The plan may not fit.
struct PlannedModel {
  PlannedModel(const Checkpoint& checkpoint, const ModelOptions& options);

  Graph graph;
  std::unique_ptr<Backend> backend;
  Plan plan;
};

inline Plan plan_model(const Checkpoint& checkpoint, const ModelOptions& options) {
  return PlannedModel(checkpoint, options).plan;
}

// One sequence's share of a step.
struct Chunk {
  Session* session = nullptr;
  std::span<const Token> tokens;
  size_t outputs = 0;  // logits are wanted for this many of the last tokens
};

// A loaded model. One thread at a time may use it and its sessions.
class Model {
 public:
  // Refuses a model that does not fit, with the figures and the settings that would.
  explicit Model(PlannedModel planned, const Progress& progress = {});
  Model(const Checkpoint& checkpoint, const ModelOptions& options, const Progress& progress = {})
      : Model(PlannedModel(checkpoint, options), progress) {}
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  const Graph& graph() const { return graph_; }
  const Plan& plan() const { return plan_; }
  size_t vocabulary_size() const { return graph_.vocabulary_size; }

  // Runs any mix of chunks from different sessions, and returns finite logits of [outputs, vocabulary] in the chunks'
  // order, valid until the next step. The tokens are tentative until their sessions commit them. `progress`
  // is told between layers.
  std::span<const float> step(std::span<const Chunk> chunks, const Progress& progress = {});

  // Later steps are timed into `profile`, which was made for this model's graph. Null ends that.
  void set_profile(std::shared_ptr<Profile> profile) { profile_ = std::move(profile); }

 private:
  friend class Session;

  void check(std::span<const Chunk> chunks) const;
  void catch_up(Session& session);
  void run(std::span<const Chunk> chunks, const Progress& progress);
  void run_ops(std::span<const Op> ops);

  Graph graph_;
  Plan plan_;
  std::unique_ptr<Executor> executor_;
  std::vector<PagePool> pools_;
  std::optional<PagePool> slots_;
  Batch batch_;
  std::shared_ptr<Profile> profile_;
};

}  // namespace tovrin
