#pragma once

#include <functional>
#include <string>
#include <vector>

#include "plumb/tensor.h"

namespace plumb {

/// A copy of a tensor, under the name and with the order of axes that the source model gives it.
struct LayerTensor {
  std::string name;
  Tensor tensor;
  /// The step never stored it, so the reference kernels computed it from the step's real inputs.
  bool recomputed = false;
};

/// One step of the plan that ships. It may cover several source nodes. Tensors that the source lacks are left out.
struct Layer {
  std::string op;                  ///< Of the source node that does most of the work.
  std::vector<std::string> nodes;  ///< The source nodes that it covers.
  std::string backend;
  std::string kernel;
  std::vector<LayerTensor> inputs;   ///< Without the weights.
  std::vector<LayerTensor> outputs;  ///< Empty before the step has run.
};

/// Either function may be left out. They watch a run and cannot change it. Once one throws, neither is called again,
/// and the exception reaches the caller when the run has ended.
struct LayerCallbacks {
  std::function<void(const Layer& layer)> before;
  std::function<void(const Layer& layer)> after;
  /// Whether `outputs` also has the tensors inside a fused step. They come from the slow reference kernels.
  bool recompute_fused = false;
};

}  // namespace plumb
