#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "server/http/http.h"
#include "serving/served_model.h"

namespace tovrin::server {

struct ModelOffer {
  std::string name;
  std::string short_name;  // a request may use this too
  std::function<std::unique_ptr<ServedModel>()> load;
};

// Holds one model at a time, since each is planned for all the memory that there is. Safe to share between threads.
class ModelStore {
 public:
  using Lease = std::shared_ptr<const ServedModel>;  // the model stays while one exists
  using Offers = std::function<std::vector<ModelOffer>()>;

  struct Loaded {
    std::string name;
    size_t context = 0;
    Scheduler::Statistics statistics;
  };

  // Keeps this model, and gives it out under any name.
  explicit ModelStore(std::unique_ptr<ServedModel> model) : model_(std::move(model)) {}

  ModelStore(Offers offers, size_t most_waiting) : offers_(std::move(offers)), most_waiting_(most_waiting) {}

  std::vector<std::string> names() const;
  std::optional<Loaded> loaded() const;

  // Requests take turns in their order of arrival, and one for another model waits until the present one is free.
  // `check` is called while it waits, and may throw. Throws HttpError.
  Lease acquire(const std::string& name, const std::function<void()>& check);

  // Returns the model's name if it has been unloaded.
  std::optional<std::string> unload_if_idle(std::chrono::seconds limit);

 private:
  using Clock = std::chrono::steady_clock;

  ModelOffer find_offer(const std::string& name) const;
  void load(const ModelOffer& offer, std::unique_lock<std::mutex>& lock);
  Lease lease();

  const Offers offers_;  // empty for a model that is kept
  const size_t most_waiting_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::unique_ptr<ServedModel> model_;
  size_t leases_ = 0;
  Clock::time_point last_use_;
  std::list<char> turns_;  // a node for each request that waits or is loading
};

}  // namespace tovrin::server
