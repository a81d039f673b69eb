#pragma once

#include <vector>

#include "runtime/graph/constant.h"

namespace plumb::compress {

constexpr int64_t block_size = 32;

/// A matrix [depth, outputs] on its way into blocks of integers. Lines run across the outputs.
class BlockRounder {
 public:
  BlockRounder(WeightElement element, int64_t depth, int64_t outputs);

  /// Gives the block that starts at line `first` the scales that round `lines` best. An error in line i counts
  /// `importance[i]` times.
  void choose_scales(int64_t first, const float* lines, const float* importance);
  /// Stores the codes of one line, and replaces its weights by what those stand for.
  void round_line(int64_t line, float* weights);
  ConstantPtr finish() const;

 private:
  WeightElement element_;
  int64_t depth_;
  int64_t outputs_;
  float lowest_;
  float highest_;
  std::vector<int8_t> codes_;
  std::vector<float> scales_;
};

/// Rounds each of `weights`, float32 [depth, outputs], to the nearest. Null if the format cannot hold one.
ConstantPtr rounded(const Tensor& weights, WeightElement element);

}  // namespace plumb::compress
