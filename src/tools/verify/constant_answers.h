#pragma once

#include "tools/verify/diagnosis/gap.h"
#include "tools/verify/truth.h"

namespace plumb {

/// What a model gives whatever its input is counts as no signal. One sample does not show that, so this runs the model
/// on blank and on shuffled inputs too.
class ConstantAnswers {
 public:
  explicit ConstantAnswers(const Truth& truth);

  /// The root mean square of what tells an output's values from those answers. An input with nothing in it has little
  /// to tell, so at least a tenth of the values counts.
  double signal_of(size_t output, const Values& values) const;

 private:
  std::vector<std::vector<Tensor>> answers_;
};

}  // namespace plumb
