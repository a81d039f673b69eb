#pragma once

#include <optional>
#include <span>

#include "compiler/decoders/probe.h"

namespace plumb::decoders {

/// Probes of a copying step from the start of a sequence to as far as it reaches, and what they show of a value.
class Survey {
 public:
  explicit Survey(const Decoder& copying);

  /// By value: whether a token, a past or a context has a part in its elements.
  const std::vector<bool>& is_data() const { return is_data_; }
  /// The first is of one token at position 0, and the last of one at the furthest position.
  std::span<Probe> probes() { return probes_; }
  /// With a short past, and several tokens if the step takes them.
  Probe& typical() { return probes_[2]; }

  // These say whether anything changes with the position, or with the length of the context.
  bool keeps_shape(ValueId value) const;
  bool keeps_value(ValueId value);
  /// For a value that keeps its shape: what each position adds to it, as int64. Only integers may change.
  std::optional<Tensor> slope(ValueId value);

  bool is_never_negative(ValueId value);
  /// If the value is the position of the step's one token plus a constant, that constant.
  std::optional<int64_t> offset_from_position(ValueId value);

 private:
  /// The probe of as many tokens at position 0.
  Probe& start_of(const Probe& probe) { return probes_[probe.place().count == 1 ? 0 : 1]; }

  std::vector<bool> is_data_;
  std::vector<Probe> probes_;
};

}  // namespace plumb::decoders
