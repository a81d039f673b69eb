#pragma once

#include <functional>
#include <vector>

#include "plumb/session.h"
#include "tools/inputs/sample_set.h"

namespace plumb {

/// The best classes of one sample, best first: up to five, or one if the model gives a class instead of scores.
using Ranking = std::vector<int64_t>;

struct SetResult {
  /// The outputs of all runs, joined along the first axis; of the last run only, unless they were to be kept.
  std::vector<Tensor> outputs;
  std::vector<Ranking> rankings;  ///< One for each sample, by the model's first output.
  /// Where each sample comes from: "a.png", or "b.npy[3]" for a row of a batch. Empty for arrays.
  std::vector<std::string> files;
  bool has_classes = true;  ///< If not, the rankings are empty.
  int64_t classes = 0;      ///< 0 if the model gives a class instead of scores.
};

struct SetOptions {
  bool keeps_outputs = false;
  /// Each sample starts with the variables that the one before left, and not with their initial values.
  bool is_stream = false;
  /// Told how much of `SampleSet::size` is done.
  std::function<void(int64_t)> on_progress;
};

SetResult run_set(Session& session, const SampleSet& samples, const SetOptions& options);

/// Shares of the samples, from 0 to 1.
struct Accuracy {
  double top1 = 0;
  double top5 = 0;
};

/// Throws for a label that is not one of the model's classes.
Accuracy measure_accuracy(const SetResult& result, const std::vector<int64_t>& labels);

}  // namespace plumb
