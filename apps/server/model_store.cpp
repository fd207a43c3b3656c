#include "server/model_store.h"

#include "base/string_utils.h"
#include "serving/fields.h"

namespace tovrin::server {

std::vector<std::string> ModelStore::names() const {
  if (!offers_) return {model_->name};
  std::vector<std::string> result;
  for (const ModelOffer& offer : offers_()) result.push_back(offer.name);
  return result;
}

std::optional<ModelStore::Loaded> ModelStore::loaded() const {
  const std::lock_guard lock(mutex_);
  if (!model_) return std::nullopt;
  return Loaded{model_->name, model_->scheduler->context(), model_->scheduler->statistics()};
}

ModelStore::Lease ModelStore::acquire(const std::string& name, const std::function<void()>& check) {
  std::unique_lock lock(mutex_);
  if (!offers_ || (model_ && model_->name == name && turns_.empty())) return lease();
  lock.unlock();
  const ModelOffer offer = find_offer(name);
  lock.lock();
  if (turns_.size() > most_waiting_) throw HttpError(503, "too many requests are waiting for a model. Try again later");

  const auto turn = turns_.emplace(turns_.end());
  const auto leave = [&] {
    turns_.erase(turn);
    changed_.notify_all();
  };
  const auto is_loaded = [&] { return model_ && model_->name == offer.name; };
  const auto may_go = [&] { return turn == turns_.begin() && (is_loaded() || leases_ == 0); };
  try {
    while (!changed_.wait_for(lock, std::chrono::milliseconds(50), may_go)) check();
    if (!is_loaded()) load(offer, lock);
  } catch (...) {
    if (!lock) lock.lock();
    leave();
    throw;
  }
  leave();
  return lease();
}

std::optional<std::string> ModelStore::unload_if_idle(std::chrono::seconds limit) {
  const std::lock_guard lock(mutex_);
  if (!offers_ || !model_ || leases_ > 0 || !turns_.empty() || Clock::now() - last_use_ < limit) return std::nullopt;
  return std::exchange(model_, nullptr)->name;
}

// The name is only ever compared: it never becomes a path or a download.
ModelOffer ModelStore::find_offer(const std::string& name) const {
  if (name.empty()) throw HttpError(400, "model: name one of those that /v1/models lists");
  for (ModelOffer& offer : offers_()) {
    if (equal_ignoring_case(offer.name, name) || equal_ignoring_case(offer.short_name, name)) return std::move(offer);
  }
  throw HttpError(
      404,
      fmt::format("there is no local model {}. /v1/models lists them, and `tovrin pull` adds one", in_quotes(name)),
      "model_not_found");
}

// The former model goes first, so that its memory counts as free.
void ModelStore::load(const ModelOffer& offer, std::unique_lock<std::mutex>& lock) {
  std::unique_ptr<ServedModel> model = std::move(model_);
  lock.unlock();
  model.reset();
  try {
    model = offer.load();
  } catch (const Cancelled&) {
    throw HttpError(503, "the server is shutting down");
  } catch (const Error& error) {
    throw HttpError(500, fmt::format("{} cannot be loaded: {}", offer.name, error.what()));
  }
  lock.lock();
  model_ = std::move(model);
}

ModelStore::Lease ModelStore::lease() {
  ++leases_;
  return {model_.get(), [this](const ServedModel* /*model*/) {
            const std::lock_guard lock(mutex_);
            --leases_;
            last_use_ = Clock::now();
            changed_.notify_all();
          }};
}

}  // namespace tovrin::server
