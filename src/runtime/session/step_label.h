#pragma once

#include <string>
#include <vector>

#include "runtime/plan/backend.h"

namespace plumb {

/// A step, in the source model's words.
struct StepLabel {
  std::string backend;
  std::string kernel;
  std::string op;                  ///< Of the source node that does most of the work.
  std::vector<std::string> nodes;  ///< The source nodes that it covers.
  std::string tensor;              ///< The source tensor that its first output stands for; empty if there is none.
  Shape shape;                     ///< Of its first output, in the source's layout. Empty if it depends on the data.
};

StepLabel label_step(const StepView& step);

/// `tensor` with the axes that the source gives it.
Tensor to_source_layout(const Tensor& tensor, const SourceTensor& source);

}  // namespace plumb
