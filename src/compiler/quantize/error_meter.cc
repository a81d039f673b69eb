#include "compiler/quantize/error_meter.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/core/format.h"
#include "runtime/core/shape.h"

namespace plumb::quantize {
namespace {

/// Beyond what float32 can tell apart.
constexpr double exact_db = 150;

std::string describe_slice(int rank, int axis, size_t index) {
  std::string text;
  for (int i = 0; i < rank; ++i) text += (i == 0 ? "" : ", ") + (i == axis ? std::to_string(index) : ":");
  return format("[{}]", text);
}

double cosine_of(double power, double noise, double product) {
  const double cosine = noise == 0 ? 1 : product / std::sqrt(power * (noise - power + 2 * product));
  return std::isfinite(cosine) ? cosine : 0;
}

bool counts(double got, double want) { return std::isfinite(want) && !is_intact_mask(got, want); }

}  // namespace

bool is_intact_mask(double got, double want) { return want < -9000 && std::abs(got - want) < -1e-3 * want; }

double decibels(double signal_power, double noise_power) {
  if (noise_power == 0) return exact_db;
  return std::isfinite(noise_power) ? std::clamp(10 * std::log10(signal_power / noise_power), -exact_db, exact_db)
                                    : -exact_db;
}

void ErrorMeter::Sums::add(double got, double want, double variation) {
  if (!counts(got, want)) return;
  power += want * want;
  signal += variation;
  noise += (got - want) * (got - want);
  product += got * want;
  ++count;
}

std::vector<double> ErrorMeter::variations(const std::vector<double>& got, const std::vector<double>& truth,
                                           const Shape& shape) {
  // Where every sample has another size, the elements of a column share a mean.
  constexpr size_t most_shapes = 4;
  const bool by_column = shape.size() > 1 && !means_.contains(shape) && means_.size() >= most_shapes;
  Means& means = means_[by_column ? Shape{-1, shape.back()} : shape];
  compared_samples_ += by_column || !means.values.empty() ? 1 : 0;
  ++samples_;
  const size_t size = std::max<size_t>(1, by_column ? shape.back() : element_count(shape));
  means.values.resize(size);
  means.counts.resize(size);
  std::vector<double> squares(truth.size());
  for (size_t i = 0; i < truth.size(); ++i) {
    if (!counts(got[i], truth[i])) continue;
    double& mean = means.values[i % size];
    const double step = truth[i] - mean;
    mean += step / ++means.counts[i % size];
    squares[i] = step * (truth[i] - mean);
  }
  return squares;
}

void ErrorMeter::add(const Tensor& got, const Tensor& want) {
  std::vector<double> values = to_doubles(got);
  std::vector<double> truth = to_doubles(want);
  // A selection may keep more or fewer rows than it should.
  values.resize(std::max(values.size(), truth.size()));
  truth.resize(values.size());
  if (!is_float(want.dtype())) {
    for (size_t i = 0; i < truth.size(); ++i) whole_.add(values[i] == truth[i] ? 1 : 0, 1, 1);
    return;
  }
  const std::vector<double> squares = variations(values, truth, want.shape());
  for (size_t i = 0; i < truth.size(); ++i) {
    whole_.add(values[i], truth[i], squares[i]);
    if (counts(values[i], truth[i])) largest_error_ = std::max(largest_error_, std::abs(values[i] - truth[i]));
  }
  if (got.shape() != want.shape() || want.size() == 0) return;
  rank_ = want.rank();
  for (int axis = 1; axis < rank_; ++axis) {
    const int64_t extent = want.dim(axis);
    if ((axis != 1 && axis != rank_ - 1) || extent < 2) continue;
    std::vector<Sums>& slices = slices_[axis];
    slices.resize(std::max<size_t>(slices.size(), extent));
    const int64_t run = contiguous_strides(want.shape())[axis];
    for (int64_t i = 0; i < want.size(); ++i) slices[i / run % extent].add(values[i], truth[i], squares[i]);
  }
}

double ErrorMeter::varying_share() const { return whole_.power > 0 ? whole_.signal / whole_.power : 0; }

Int8Output ErrorMeter::result() const {
  // What is all but silent, such as a class that never occurs, is judged as if it varied by a hundredth of the
  // output's magnitude, or of 1 if that is less: scores count in full beside boxes in pixels.
  const double quiet = 1e-4 * std::min(whole_.power / static_cast<double>(std::max<int64_t>(whole_.count, 1)), 1.0);
  const auto db_of = [&](const Sums& sums) {
    // The first sample of a shape only sets the means. With nothing to compare it with, all of it is signal.
    const double signal = samples_ == 0 ? sums.signal
                          : compared_samples_ == 0
                              ? sums.power
                              : sums.signal * static_cast<double>(samples_) / static_cast<double>(compared_samples_);
    return decibels(std::max(signal, quiet * static_cast<double>(sums.count)), sums.noise);
  };
  Int8Output result{"", cosine_of(whole_.power, whole_.noise, whole_.product), db_of(whole_)};
  result.worst_slice_sqnr_db = result.sqnr_db;
  if (samples_ > 0) result.largest_error = largest_error_;
  for (const auto& [axis, slices] : slices_) {
    for (size_t i = 0; i < slices.size(); ++i) {
      // The worst of many short slices is bad by chance alone.
      if (slices[i].count < std::max<int64_t>(std::ssize(slices), 4)) continue;
      const double db = db_of(slices[i]);
      if (!result.worst_slice.empty() && db >= result.worst_slice_sqnr_db) continue;
      result.worst_slice = describe_slice(rank_, axis, i);
      result.worst_slice_sqnr_db = db;
    }
  }
  return result;
}

void InnerMeter::add(const Tensor& got, const Tensor& want) {
  const std::vector<double> values = to_doubles(got);
  const std::vector<double> truth = to_doubles(want);
  for (size_t i = 0; i < std::min(values.size(), truth.size()); ++i) {
    if (!counts(values[i], truth[i])) continue;
    power_ += truth[i] * truth[i];
    noise_ += (values[i] - truth[i]) * (values[i] - truth[i]);
    product_ += values[i] * truth[i];
  }
}

double InnerMeter::cosine() const { return cosine_of(power_, noise_, product_); }

double floor_margin(const std::vector<Int8Output>& outputs) {
  // An output without a floor counts only if none has one.
  const bool any_has_floor =
      std::ranges::any_of(outputs, [](const Int8Output& output) { return output.min_sqnr_db > 0; });
  double margin = exact_db;
  for (const Int8Output& output : outputs) {
    if (any_has_floor && output.min_sqnr_db == 0) continue;
    margin = std::min(margin,
                      std::min(output.sqnr_db, output.worst_slice_sqnr_db + slice_allowance_db) - output.min_sqnr_db);
  }
  return margin;
}

}  // namespace plumb::quantize
