#pragma once

#include <functional>
#include <span>
#include <vector>

#include "compiler/quantize/workers.h"
#include "plumb/int8.h"
#include "runtime/graph/network.h"

namespace plumb::quantize {

/// Fewer samples do not show how much an output varies.
constexpr int64_t fewest_judged = 4;

/// One sample, checked, as the inputs of the network's graph.
std::vector<Tensor> read_sample(const Network& network, const Samples& samples, int64_t index,
                                std::string_view role = "calibration");

/// The samples, split in two: most are streamed for calibration, and a bounded number are held to judge it. Those come
/// from the validation set if there is one.
class Data {
 public:
  using Sample = std::vector<Tensor>;

  /// Both must outlive it.
  Data(const Network& network, const Int8Options& options, Workers workers = nullptr);

  /// Calls `use` with the graph's inputs for each calibration sample.
  void stream(const std::function<void(const Sample&)>& use) const;
  int64_t calibration_count() const { return options_.calibration.count - std::ssize(held_out_indices_); }
  /// The samples that the verdict rests on. A lone sample has to serve both purposes, and then this is 0.
  int64_t judged_count() const { return is_validated() ? options_.validation.count : std::ssize(held_out_indices_); }
  bool is_validated() const { return options_.validation.count > 0; }
  /// Calls `use` with each of them. That is more than `held_out` for a large validation set.
  void stream_judged(const std::function<void(const Sample&)>& use) const;
  /// Never empty.
  const std::vector<Sample>& held_out() const { return held_out_; }
  /// Of the calibration samples.
  const Ints& held_out_indices() const { return held_out_indices_; }
  /// The positions of the model's inputs that are the same in every calibration sample, if others are not.
  const std::vector<size_t>& unvarying_inputs() const { return unvarying_inputs_; }
  const Network& network() const { return network_; }
  /// If there are any, they read the calibration samples in place of `stream`.
  const Workers& workers() const { return workers_; }

  void report_progress(int64_t done, int64_t total) const;

 private:
  void find_unvarying_inputs(const Sample& first);
  Sample read(int64_t index) const { return read_sample(network_, options_.calibration, index); }

  const Network& network_;
  const Int8Options& options_;
  Workers workers_;
  Ints held_out_indices_;
  std::vector<size_t> unvarying_inputs_;
  std::vector<Sample> held_out_;
};

}  // namespace plumb::quantize
