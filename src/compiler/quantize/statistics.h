#pragma once

#include <map>
#include <vector>

#include "compiler/quantize/data.h"
#include "compiler/quantize/histogram.h"
#include "compiler/quantize/layer.h"

namespace plumb::quantize {

/// Of a layer's input, by channel.
struct ChannelStatistics {
  std::vector<float> peak;
  std::vector<double> sum;
  std::vector<double> sum_of_squares;
  /// The values of one channel.
  int64_t count = 0;

  void add(const Tensor& tensor, int axis);
  void merge(const ChannelStatistics& other);
  void fields(auto& visit) {
    visit(peak);
    visit(sum);
    visit(sum_of_squares);
    visit(count);
  }
};

struct Statistics {
  std::map<ValueId, Histogram> tensors;
  std::map<NodeId, ChannelStatistics> layer_inputs;
  int64_t samples = 1;
};

/// Streams the calibration samples through the float graph, watching its inputs, those of its layers and the values in
/// `watched`.
Statistics observe(const Graph& graph, const std::vector<WeightedLayer>& layers, std::vector<bool> watched,
                   const Data& data);

}  // namespace plumb::quantize
