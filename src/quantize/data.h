#pragma once

#include <functional>
#include <span>
#include <vector>

#include "graph/network.h"
#include "plumb/int8.h"

namespace plumb::quantize {

/// The samples, split in two: most are streamed for calibration, and a bounded number are held out to judge it.
class Data {
 public:
  using Sample = std::vector<Tensor>;

  /// Both must outlive it.
  Data(const Network& network, const Int8Options& options);

  /// Calls `use` with the graph's inputs for each calibration sample.
  void stream(const std::function<void(const Sample&)>& use) const;
  int64_t calibration_count() const { return options_.calibration.count - std::ssize(held_out_indices_); }
  /// A lone sample has to serve both purposes, and then this is 0.
  int64_t held_out_count() const { return std::ssize(held_out_indices_); }
  /// Never empty.
  const std::vector<Sample>& held_out() const { return held_out_; }

  void report_progress(int64_t done, int64_t total) const;

 private:
  Sample read(int64_t index) const;

  const Network& network_;
  const Int8Options& options_;
  Ints held_out_indices_;
  std::vector<Sample> held_out_;
};

}  // namespace plumb::quantize
