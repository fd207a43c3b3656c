#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/progress.h"
#include "server/access.h"
#include "server/metrics.h"
#include "server/model_store.h"

namespace tovrin::server {

class Answer;
struct Endpoint;

struct ServiceOptions {
  Access access;
  bool has_page = true;
  Notify on_failure;  // these two are called from any thread
  std::function<void(const Reply&)> on_reply;
};

// Sends each request to its endpoint, and turns failures into that API's errors. Safe to share between threads.
class Service {
 public:
  explicit Service(ServiceOptions options);

  HttpResponse handle(const HttpRequest& request);

  // The stages, in order. Before the first and after the second, requests get 503.
  void open(std::unique_ptr<ModelStore> models);
  void drain() { stage_ = Stage::kDraining; }
  void abort() { stage_ = Stage::kAborting; }  // ends the replies that are left, with an error

  ModelStore& models() { return *models_; }
  size_t active_requests() const { return active_requests_; }

 private:
  enum class Stage { kLoading, kOpen, kDraining, kAborting };

  HttpResponse route(const HttpRequest& request);
  HttpResponse post(const Endpoint& endpoint, const HttpRequest& request);
  Json run(Answer& answer, const std::function<void()>& between);
  void stream(Answer& answer, const IsGone& is_gone, const HttpResponse::Write& write);
  void check_open() const;
  void check_wanted(const IsGone& is_gone) const;
  HttpError current_error() const;

  const ServiceOptions options_;
  const int64_t started_;
  std::unique_ptr<ModelStore> models_;  // set before the stage leaves kLoading
  Metrics metrics_;
  std::atomic<Stage> stage_ = Stage::kLoading;
  std::atomic<size_t> active_requests_ = 0;
};

}  // namespace tovrin::server
