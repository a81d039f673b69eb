#pragma once

// Outputs that pick among scores. The least noise reorders near ties, so such outputs do not compare element by
// element.

#include <optional>

#include "runtime/graph/graph.h"

namespace plumb::quantize {

/// The scores of which an output holds the best positions.
struct Ranking {
  ValueId scores = no_value;
  int64_t axis = 0;
};

/// For the indices of ArgMax, ArgMin or TopK, perhaps reshaped or cast.
std::optional<Ranking> ranking_behind(const Graph& graph, ValueId output);

/// For a value that depends on such a pick or on NonMaxSuppression, the float tensors that go into it. Otherwise the
/// value itself.
ValueIds values_to_judge(const Graph& graph, ValueId output);

/// Counts the indices that are right, or whose true score nearly ties with the right one's.
class TieMeter {
 public:
  void add(const Tensor& got, const Tensor& want, const Tensor& scores, const Ranking& ranking);
  /// Near is what noise at `floor_db`, or at 20 dB if that is lower, can bridge: three times that share of the usual
  /// lead of a winner over the mean.
  double agreement(double floor_db) const;

 private:
  std::vector<float> shortfalls_;  ///< Of the wrong indices.
  double squared_leads_ = 0;
  int64_t count_ = 0;
};

/// For a tensor with one row of several scores in each sample, the best of each row.
std::optional<Ints> top_classes(const Tensor& scores);

}  // namespace plumb::quantize
