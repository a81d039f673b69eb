#pragma once

#include "tools/verify/diagnosis/fit.h"
#include "tools/verify/diagnosis/pairing.h"

namespace plumb {

/// Another tensor that a dump may hold in place of its own.
struct Alternative {
  ValueId value = no_value;
  std::optional<Cause> cause;  ///< None if that is no fault.
};

/// A dump, and the tensor that it stands for.
struct Case {
  const Dump* dump = nullptr;
  Target target;
  ValueId place = no_value;  ///< Its value in the graph's own layout, which orders the cases.
  bool is_output = false;
  std::vector<Alternative> alternatives;
};

/// What the examination of one case found.
struct Judgement {
  /// Against what the case should hold, given the data of the cases before it.
  Fit fit;
  Expectation wanted;
  Values got;                 ///< The reading of the dump that fits best.
  std::vector<NodeId> nodes;  ///< Those between it and the cases before it.
  bool reads_inputs = true;
  bool reads_dumps = false;
  NodeId misread = no_node;
  std::optional<double> own_sqnr_db;  ///< Before any misreading is undone.
};

}  // namespace plumb
