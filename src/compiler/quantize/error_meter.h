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
double decibels(double signal_power, double noise_power);

/// Compares one tensor with its true values over many samples: as a whole, and slice by slice along axis 1 and along
/// the last axis, which is where channels lie. The signal is how each element varies between the samples.
class ErrorMeter {
 public:
  /// Of integers, each wrong one counts as all noise, since they are classes or indices.
  void add(const Tensor& got, const Tensor& want);
  Int8Output result() const;
  /// The power that varies between the samples, as a share of all.
  double varying_share() const;

 private:
  struct Sums {
    double power = 0;
    double signal = 0;
    double noise = 0;
    double product = 0;
    int64_t count = 0;

    void add(double got, double want, double variation);
  };
  /// The running mean of each element.
  struct Means {
    std::vector<double> values;
    std::vector<int32_t> counts;
  };

  /// Each element's share of the signal.
  std::vector<double> variations(const std::vector<double>& got, const std::vector<double>& truth, const Shape& shape);

  Sums whole_;
  double largest_error_ = 0;
  int rank_ = 0;
  std::map<int, std::vector<Sums>> slices_;
  std::map<Shape, Means> means_;
  int64_t samples_ = 0;
  int64_t compared_samples_ = 0;  ///< With an earlier one.
};

/// The same for a tensor inside the model, of which all counts as signal.
class InnerMeter {
 public:
  void add(const Tensor& got, const Tensor& want);
  double cosine() const;
  double sqnr_db() const { return decibels(power_, noise_); }

 private:
  double power_ = 0;
  double noise_ = 0;
  double product_ = 0;
};

/// By how many decibels the worst output keeps its floor. Negative if it does not.
double floor_margin(const std::vector<Int8Output>& outputs);

}  // namespace plumb::quantize
