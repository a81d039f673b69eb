#pragma once

#include "compiler/quantize/qdq.h"

namespace plumb::quantize {

/// Measures choices of int8 layers against the float model, on the held-out samples.
class Judge {
 public:
  /// All must outlive it. It follows changes to the model's ranges.
  Judge(const Calibrated& model, const Signature& signature, const Data& data);

  /// On the first `samples` only, if there are more.
  std::vector<Int8Output> outputs(const Choice& choice, size_t samples = SIZE_MAX) const;
  /// One row for each of the model's layers, without the reasons.
  std::vector<Int8Layer> layers(const Choice& choice) const;

 private:
  const Calibrated& model_;
  const Signature& signature_;
  const Data& data_;
  std::vector<std::vector<Tensor>> truth_;
};

}  // namespace plumb::quantize
