#pragma once

#include "compiler/quantize/qdq.h"
#include "compiler/quantize/rankings.h"

namespace plumb::quantize {

/// Measures choices of int8 layers against the float model.
class Judge {
 public:
  /// All must outlive it. It follows changes to the model's ranges.
  Judge(const Calibrated& model, const Int8Options& options, const Data& data);

  /// On the samples that are held, or on only the first `samples` of them.
  std::vector<Int8Output> outputs(const Choice& choice, size_t samples = SIZE_MAX) const;
  /// On all the judged samples, and with the accuracy if they have labels.
  std::vector<Int8Output> verdict(const Choice& choice) const;
  /// One row for each of the model's layers, without the reasons.
  std::vector<Int8Layer> layers(const Choice& choice) const;
  /// Of the output that varies most between the held samples, the share of its power that does.
  double varying_share() const;

 private:
  /// Where an output's tensors lie among `taps_`.
  struct Watch {
    size_t output = 0;
    std::vector<size_t> judged;
    std::optional<Ranking> ranking;
    size_t scores = 0;
  };
  class Meters;

  size_t tap(ValueId value);
  Graph tapped(const Choice& choice) const;

  const Calibrated& model_;
  const Int8Options& options_;
  const Data& data_;
  ValueIds taps_;
  std::vector<Watch> watches_;
  std::vector<std::vector<Tensor>> truth_;
};

}  // namespace plumb::quantize
