#pragma once

#include <map>
#include <vector>

#include "runtime/ops/builder.h"

namespace plumb::passes {

/// What a value of the old graph has become: old = transpose(value, pending).
struct Placed {
  ValueId value = no_value;
  /// The Transpose that is still owed; empty for none. Axis i of the old value is axis pending[i] of the new one.
  Ints pending;
  /// Whether computing nodes should work on `value` as it is, rather than have the Transpose done first.
  bool sinks = false;
  /// The old graph's own Transpose that `pending` includes, if any.
  NodeId transpose = no_node;
};

/// Whether a value of this shape has its elements in the same order under both pending permutations.
bool same_memory_order(const Shape& shape, const Ints& pending, const Ints& other);

/// Tracks the values of a graph whose Transposes are put off, and adds each when a consumer needs it, once.
class LayoutMap {
 public:
  LayoutMap(const Graph& from, Builder& to) : from_(from), to_(to), placed_(from.value_count()) {}

  /// Records what `from` has become, and hands over its source names.
  void set(ValueId from, Placed placed);
  const Placed& get(ValueId from);

  /// `from` under another pending permutation. A value of lower rank first gets leading extents of 1.
  ValueId under(ValueId from, const Ints& pending);
  /// `from` as the old graph has it. `no_value` maps to itself.
  ValueId plain(ValueId from);
  ValueIds plain(const ValueIds& from);

 private:
  ValueId add_transpose(ValueId value, const Ints& permutation);

  const Graph& from_;
  Builder& to_;
  std::vector<Placed> placed_;
  std::map<std::pair<ValueId, Ints>, ValueId> transposed_;
};

}  // namespace plumb::passes
