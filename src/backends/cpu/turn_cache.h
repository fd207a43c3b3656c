#pragma once

#include <span>
#include <vector>

#include "graph/rope.h"

namespace tovrin::cpu {

// RoPE's cosines and sines for each row of a step, worked out by the first layer that needs them.
class TurnCache {
 public:
  static size_t bytes(std::span<const Rope> ropes, size_t rows) {
    size_t total = 0;
    for (const Rope& rope : ropes) total += rows * (2 * rope.frequencies.size() * sizeof(float) + sizeof(size_t));
    return total;
  }

  TurnCache(std::span<const Rope> ropes, size_t rows) : ropes_(ropes) {
    for (const Rope& rope : ropes) {
      tables_.push_back({std::vector<size_t>(rows, SIZE_MAX), std::vector<float>(rows * 2 * rope.frequencies.size())});
    }
  }

  // Threads may ask for different rows at once.
  const float* at(RopeId rope, size_t row, size_t position) {
    Table& table = tables_[rope];
    float* turns = table.turns.data() + row * 2 * ropes_[rope].frequencies.size();
    if (table.positions[row] != position) {
      rope_turns(ropes_[rope], position, turns);
      table.positions[row] = position;
    }
    return turns;
  }

 private:
  struct Table {
    std::vector<size_t> positions;
    std::vector<float> turns;
  };

  std::span<const Rope> ropes_;
  std::vector<Table> tables_;
};

}  // namespace tovrin::cpu
