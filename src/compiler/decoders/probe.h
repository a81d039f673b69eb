#pragma once

#include <vector>

#include "runtime/graph/decoder.h"

namespace plumb::decoders {

/// For each value, whether its elements depend on those of `sources`, and not just on their shapes.
std::vector<bool> dependents_of(const Graph& graph, const ValueIds& sources);

/// A copying step at one place in a sequence. It has the shapes of all values, and computes those that no token, past
/// or context has a part in: masks, positions and the arithmetic of shapes.
class Probe {
 public:
  struct Place {
    int64_t position = 0;
    int64_t count = 1;
    int64_t context_length = 1;  ///< Unless the model fixes it.
  };

  /// Throws if the step cannot run there, or a size depends on the data.
  Probe(const Graph& step, const std::vector<bool>& is_data, Place place);

  const Place& place() const { return place_; }
  const Type& type(ValueId value) const { return types_[value]; }
  /// Throws for data.
  const Tensor& value(ValueId value);

 private:
  void infer(const Node& node);

  const Graph& graph_;
  const std::vector<bool>& is_data_;
  Place place_;
  Types types_;
  std::vector<Tensor> values_;
};

}  // namespace plumb::decoders
