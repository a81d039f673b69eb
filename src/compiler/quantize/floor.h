#pragma once

#include <map>

#include "compiler/quantize/judge.h"

namespace plumb::quantize {

struct Retreat {
  Choice choice;
  /// For each layer that has returned to float, why.
  std::map<NodeId, std::string> reasons;
};

/// Ranks the ways to give layers more bits by the harm that each takes away over the time that it costs.
class Ladder {
 public:
  /// All must outlive it.
  Ladder(const Calibrated& model, const Judge& judge, const Data& data, bool allows_int16);

  /// The fewest steps that keep the floors by `margin_db`. At least one layer stays quantised, so they may still fail;
  /// the caller measures that.
  Retreat climb(double margin_db) const;

 private:
  struct Step {
    NodeId layer = no_node;
    bool to_float = true;  ///< Otherwise to 16 bits.
    double worth = 0;
    std::string reason;
  };

  Retreat after(size_t steps) const;

  const Calibrated& model_;
  const Judge& judge_;
  std::vector<Step> steps_;
};

}  // namespace plumb::quantize
