#pragma once

#include <optional>

#include "compiler/decoders/probe.h"

namespace plumb::decoders {

/// Keys or values that are a state of the step with new steps after it, however the export spells that.
struct Appending {
  size_t state = 0;
  ValueId steps = no_value;      ///< [1, heads, count, size]
  bool ends_with_zeros = false;  ///< One more key follows them all.
};

/// Finds such values among those that nodes only move together.
class AppendingFinder {
 public:
  AppendingFinder(const Decoder& copying, const std::vector<bool>& is_data);

  /// Which state's elements a value holds, if it has been made by moving them.
  std::optional<size_t> state_in(ValueId value) const { return states_[value]; }
  /// Runs the nodes that make `value` on numbered elements. Throws unless they append steps to the state, perhaps
  /// repeating each head, and the state's next value is just that. Later keys must then be masked.
  Appending read(ValueId value, Probe& probe) const;

 private:
  Tensor numbered_result(ValueId value, Probe& probe, ValueId& steps) const;

  const Graph& graph_;
  size_t first_state_;
  const std::vector<bool>& is_data_;
  std::vector<std::optional<size_t>> states_;
};

}  // namespace plumb::decoders
