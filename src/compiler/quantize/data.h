#pragma once

#include <functional>
#include <span>
#include <vector>

#include "compiler/quantize/workers.h"
#include "plumb/int8.h"
#include "runtime/graph/network.h"

namespace plumb::quantize {

/// One sample, checked, as the inputs of the network's graph.
std::vector<Tensor> read_sample(const Network& network, const Samples& samples, int64_t index);

/// The samples, split in two: most are streamed for calibration, and a bounded number are held out to judge it.
class Data {
 public:
  using Sample = std::vector<Tensor>;

  /// Both must outlive it.
  Data(const Network& network, const Int8Options& options, Workers workers = nullptr);

  /// Calls `use` with the graph's inputs for each calibration sample.
  void stream(const std::function<void(const Sample&)>& use) const;
  int64_t calibration_count() const { return options_.calibration.count - std::ssize(held_out_indices_); }
  /// A lone sample has to serve both purposes, and then this is 0.
  int64_t held_out_count() const { return std::ssize(held_out_indices_); }
  /// Never empty.
  const std::vector<Sample>& held_out() const { return held_out_; }
  const Ints& held_out_indices() const { return held_out_indices_; }
  const Network& network() const { return network_; }
  /// If there are any, they read the calibration samples in place of `stream`.
  const Workers& workers() const { return workers_; }

  void report_progress(int64_t done, int64_t total) const;

 private:
  Sample read(int64_t index) const { return read_sample(network_, options_.calibration, index); }

  const Network& network_;
  const Int8Options& options_;
  Workers workers_;
  Ints held_out_indices_;
  std::vector<Sample> held_out_;
};

}  // namespace plumb::quantize
