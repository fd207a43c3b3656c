#pragma once

#include <cstddef>
#include <utility>

#include "base/error.h"

namespace tovrin::jinja {

inline constexpr size_t kMaxSourceBytes = size_t{1} << 20;

// These three bound every recursion, so that any template fits a stack of 256 KiB.
inline constexpr int kMaxSyntaxDepth = 64;
inline constexpr int kMaxEvaluationDepth = 320;
inline constexpr int kMaxValueDepth = 140;  // a little more than a request's JSON may have

struct Limits {
  size_t steps = 50'000'000;
  size_t memory_bytes = size_t{256} << 20;  // below 4 GiB: strings have 32-bit offsets
};

// The work and memory left to one rendering. It must outlive every value made with it.
class Budget {
 public:
  explicit Budget(Limits limits = {}) : limits_(limits) {}
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

  // A step is one node of the template, one item of a list, or 32 bytes of text.
  void spend(size_t steps = 1) {
    steps_ += steps;
    if (steps_ > limits_.steps) fail("rendering takes more than the limit of {} steps", limits_.steps);
  }
  void spend_on_bytes(size_t bytes) { spend(1 + bytes / 32); }
  bool ran_out() const { return steps_ > limits_.steps || out_of_memory_; }

 private:
  friend class Reservation;

  Limits limits_;
  size_t steps_ = 0;
  size_t memory_bytes_ = 0;
  bool out_of_memory_ = false;
};

// One object's share of a budget's memory, given back when the object dies.
class Reservation {
 public:
  Reservation(Budget& budget, size_t bytes) : budget_(&budget) { grow(bytes); }
  Reservation(Reservation&& other) noexcept : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}
  ~Reservation() { budget_->memory_bytes_ -= bytes_; }

  Budget& budget() const { return *budget_; }

  void grow(size_t bytes) {
    if (bytes > budget_->limits_.memory_bytes - budget_->memory_bytes_) {
      budget_->out_of_memory_ = true;
      fail("rendering needs more than the limit of {} MiB of memory", budget_->limits_.memory_bytes >> 20);
    }
    budget_->memory_bytes_ += bytes;
    bytes_ += bytes;
  }

 private:
  Budget* budget_;
  size_t bytes_ = 0;
};

}  // namespace tovrin::jinja
