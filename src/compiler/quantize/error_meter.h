#pragma once

#include <map>
#include <vector>

#include "plumb/int8_report.h"
#include "plumb/tensor.h"

namespace plumb::quantize {

/// A slice has fewer values than its output, and there are many of them, so the worst may lie one bit below the floor.
constexpr double slice_allowance_db = 6;

/// A masked element, such as a logit of -1e4 or -1e9, that has come through whole. As signal it would hide any noise.
bool is_intact_mask(double got, double want);

/// Compares one tensor with its true values over many samples: as a whole, and slice by slice along axis 1 and along
/// the last axis, which is where channels lie.
class ErrorMeter {
 public:
  /// Of integers, each wrong one counts as all noise, since they are classes or indices.
  void add(const Tensor& got, const Tensor& want, bool by_slice = true);
  Int8Output result() const;

 private:
  struct Sums {
    double signal = 0;
    double noise = 0;
    double product = 0;
    int64_t count = 0;

    void add(double got, double want);
  };

  Sums whole_;
  int rank_ = 0;
  std::map<int, std::vector<Sums>> slices_;
};

/// The highest floor that these outputs keep.
double kept_floor(const std::vector<Int8Output>& outputs);

}  // namespace plumb::quantize
