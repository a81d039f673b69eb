#pragma once

#include <string>
#include <vector>

#include "tools/inputs/input_reader.h"

namespace plumb {

/// Inputs for many runs: arrays whose first axis counts samples, folders with a file for each sample, an input list,
/// or ONNX's test data sets.
class SampleSet {
 public:
  /// Whether `path` is a folder or a list, and so holds samples instead of one value.
  static bool is_set(const std::string& path);
  static bool any_is_set(const std::vector<InputSource>& sources);

  /// Beside a folder, a plain file is the same for every sample. The labels may lie in a folder or an archive of
  /// samples, and are passed over.
  SampleSet(InputReader& reader, const std::vector<InputSource>& sources, const std::string& labels_file = {});

  /// A folder's or list's entry counts as one, even if it holds a batch.
  int64_t size() const { return size_; }
  /// More than 1 if the model's batch is fixed at more.
  int64_t samples_per_run() const { return samples_per_run_; }
  /// How often the inputs of that run hold their sample: a picture fills a whole batch.
  int64_t copies(int64_t first) const;
  /// Whether the number of samples shows only when the files are read.
  bool may_hold_batches() const;
  /// Whether the files that gave `inputs(first)`, which the model has taken, hold that many samples.
  bool is_batch_of(int64_t samples, int64_t first, const NamedTensors& inputs) const;
  /// The samples' file names, without their folder. Empty for arrays.
  std::vector<std::string> file_names() const;

  /// The inputs of the run that begins with sample `first`.
  NamedTensors inputs(int64_t first) const;

 private:
  /// For each sample, the files that one folder or list gives it.
  using Folder = std::vector<std::vector<InputSource>>;

  bool has_picture(int64_t first) const;
  void count_array_samples();
  void agree_on_size(int64_t samples, const std::string& source);

  InputReader& reader_;
  std::vector<Folder> folders_;
  NamedTensors arrays_;
  int64_t size_ = 0;
  int64_t samples_per_run_ = 1;
};

}  // namespace plumb
