#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "server/model_store.h"

namespace tovrin::server {

// Safe to share between threads.
class Metrics {
 public:
  void count_response(int status);

  // `reason` is a literal.
  void count_reply(std::string_view reason);

  // In Prometheus's text format.
  std::string text(const std::optional<ModelStore::Loaded>& model) const;

 private:
  mutable std::mutex mutex_;
  std::map<int, uint64_t> responses_;
  std::map<std::string_view, uint64_t> replies_;
};

}  // namespace tovrin::server
