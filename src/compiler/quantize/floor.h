#pragma once

#include <map>

#include "compiler/quantize/judge.h"

namespace plumb::quantize {

struct Retreat {
  Choice choice;
  /// For each layer that has returned to float: the floor that holds with only that layer in int8.
  std::map<NodeId, double> alone_db;
};

/// Returns the most harmful layers of `fullest` to float until the floor holds. At least one layer stays in int8, so
/// the floor may still fail; the caller measures that.
Retreat retreat_to_floor(const Calibrated& model, const Choice& fullest, double floor_db, const Judge& judge,
                         const Data& data);

}  // namespace plumb::quantize
