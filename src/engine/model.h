#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/progress.h"
#include "base/token.h"
#include "engine/lookup_reader.h"
#include "engine/planned_model.h"
#include "engine/step_costs.h"

namespace tovrin {

class Profile;
class Session;

// One sequence's share of a step.
struct Chunk {
  Session* session = nullptr;
  std::span<const Token> tokens;
  size_t outputs = 0;               // logits are wanted for this many of the last tokens
  std::function<void()> meanwhile;  // is called while a GPU works on the step, or after the CPU has
  std::span<const float> inputs;    // a row for each token, if the graph has an input. Such a chunk steps alone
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

  const Graph& graph() const { return planned_.graph; }
  const Plan& plan() const { return planned_.plan; }
  size_t vocabulary_size() const { return graph().vocabulary_size; }

  // Runs any mix of chunks from different sessions, and returns finite logits of [outputs, vocabulary] in the chunks'
  // order, valid until the next step. The tokens are tentative until their sessions commit them. `progress`
  // is told between layers. If a GPU fails, the step carries on with other kernels or on the CPU, and says so.
  std::span<const float> step(std::span<const Chunk> chunks, const Progress& progress = {});

  const std::shared_ptr<ImageStore>& images() const { return planned_.images; }

  // A step does this for the images that it meets. The first loads the encoder. `progress` may run steps meanwhile.
  void encode(Image& image, const Progress& progress = {});

  // The rows that the last step's logits were made from, after the last norm. Those logits are then no longer valid.
  std::span<const float> hidden();
  size_t hidden_width() const { return graph().values[graph().hidden].width; }

  // Of attention state without a window, which is the only kind that sessions can run out of.
  struct Pages {
    size_t total = SIZE_MAX;
    size_t free = SIZE_MAX;
  };
  Pages pages() const;

  const StepCosts& step_costs() const { return step_costs_; }
  void forget_step_costs() { step_costs_ = StepCosts(!graph().recurrent_states.empty()); }

  // Later steps are timed into `profile`, which was made for this model's graph. Null ends that.
  void set_profile(std::shared_ptr<Profile> profile) { profile_ = std::move(profile); }

 private:
  friend class Session;

  std::optional<size_t> unwindowed_pool() const;
  void check(std::span<const Chunk> chunks) const;
  void take_images(const Chunk& chunk, const Progress& progress);
  void write_images();
  void load(const Progress& progress);
  void give_way(std::string_view failure, std::span<const size_t> kernels);
  std::span<const float> try_step(std::span<const Chunk> chunks, const Progress& progress);
  size_t catch_up(Session& session, size_t spare_rows, const Progress& progress);
  void add_rows(std::span<const Token> repeated, const Chunk& chunk);
  void run(std::span<const Chunk> chunks, const Progress& progress);
  void run_ops(std::span<const Op> ops);

  PlannedModel planned_;
  std::unique_ptr<Executor> executor_;  // null after a failure, until the next step
  size_t failures_ = 0;                 // of the GPU. Each loses all state
  std::vector<PagePool> pools_;
  std::optional<PagePool> slots_;
  Batch batch_;
  std::optional<LookupReader> lookups_;
  std::shared_ptr<Model> encoder_;
  std::vector<float> image_rows_;
  std::vector<float> hidden_;  // empty until it is asked for
  std::vector<float> hidden_gains_;
  StepCosts step_costs_{!planned_.graph.recurrent_states.empty()};
  std::shared_ptr<Profile> profile_;
};

}  // namespace tovrin
