#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "text/jinja/value.h"

namespace tovrin::jinja {

// A `for` loop's position, which the template sees as `loop`.
class Loop {
 public:
  // The loop's `if` clause, or empty. It runs no earlier than needed, so it sees what the body did to a namespace.
  using Filter = std::function<bool(const Value& item)>;
  // Renders a recursive loop for other items. Empty if the loop is not recursive.
  using Recursion = std::function<Value(const Value& items)>;

  Loop(Items items, int level, Filter filter, Recursion recursion, Budget& budget);

  // Moves to the next item and returns it, or null at the end.
  const Value* advance();
  // Drops whatever points into the interpreter or could point back here. A `loop` kept in a namespace lives on.
  void finish();

  static std::optional<Value> attribute(const Value& self, std::string_view name);
  Value recurse(const Value& items) const;
  size_t length();
  int value_depth() const { return items_.depth(); }

 private:
  const Value* item_at(size_t position);
  bool changed(Value values);

  Items items_;
  int level_;
  Filter filter_;
  Recursion recursion_;
  Reservation memory_;
  bool filtered_;
  bool finished_ = false;
  std::vector<size_t> accepted_;  // indices into items_, of the first `tested_`
  size_t tested_ = 0;
  size_t index_ = 0;  // counts from 1
  std::optional<Value> last_changed_;
};

}  // namespace tovrin::jinja
