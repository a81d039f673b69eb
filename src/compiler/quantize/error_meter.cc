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

double decibels(double signal, double noise) {
  if (noise == 0) return exact_db;
  return std::isfinite(noise) ? std::clamp(10 * std::log10(signal / noise), -exact_db, exact_db) : -exact_db;
}

std::string describe_slice(int rank, int axis, size_t index) {
  std::string text;
  for (int i = 0; i < rank; ++i) text += (i == 0 ? "" : ", ") + (i == axis ? std::to_string(index) : ":");
  return format("[{}]", text);
}

}  // namespace

bool is_intact_mask(double got, double want) { return want < -9000 && std::abs(got - want) < -1e-3 * want; }

void ErrorMeter::Sums::add(double got, double want) {
  if (!std::isfinite(want) || is_intact_mask(got, want)) return;
  signal += want * want;
  noise += (got - want) * (got - want);
  product += got * want;
  ++count;
}

void ErrorMeter::add(const Tensor& got, const Tensor& want, bool by_slice) {
  std::vector<double> values = to_doubles(got);
  std::vector<double> truth = to_doubles(want);
  // A selection may keep more or fewer rows than it should.
  values.resize(std::max(values.size(), truth.size()));
  truth.resize(values.size());
  if (!is_float(want.dtype())) {
    for (size_t i = 0; i < truth.size(); ++i) whole_.add(values[i] == truth[i] ? 1 : 0, 1);
    return;
  }
  for (size_t i = 0; i < truth.size(); ++i) whole_.add(values[i], truth[i]);
  if (!by_slice || got.shape() != want.shape() || want.size() == 0) return;
  rank_ = want.rank();
  for (int axis = 1; axis < rank_; ++axis) {
    const int64_t extent = want.dim(axis);
    if ((axis != 1 && axis != rank_ - 1) || extent < 2) continue;
    std::vector<Sums>& slices = slices_[axis];
    slices.resize(std::max<size_t>(slices.size(), extent));
    const int64_t run = contiguous_strides(want.shape())[axis];
    for (int64_t i = 0; i < want.size(); ++i) slices[i / run % extent].add(values[i], truth[i]);
  }
}

Int8Output ErrorMeter::result() const {
  const double got_power = whole_.noise - whole_.signal + 2 * whole_.product;
  const double cosine = whole_.noise == 0 ? 1 : whole_.product / std::sqrt(whole_.signal * got_power);
  Int8Output result{"", std::isfinite(cosine) ? cosine : 0, decibels(whole_.signal, whole_.noise)};
  result.worst_slice_sqnr_db = result.sqnr_db;
  // A slice that is all but silent, such as a class that never occurs, is judged as if it had a hundredth of the
  // output's magnitude, or of 1 if that is less: scores count in full beside boxes in pixels.
  const double quiet = 1e-4 * std::min(whole_.signal / static_cast<double>(std::max<int64_t>(whole_.count, 1)), 1.0);
  for (const auto& [axis, slices] : slices_) {
    for (size_t i = 0; i < slices.size(); ++i) {
      // The worst of many short slices is bad by chance alone.
      if (slices[i].count < std::max<int64_t>(std::ssize(slices), 4)) continue;
      const double db =
          decibels(std::max(slices[i].signal, quiet * static_cast<double>(slices[i].count)), slices[i].noise);
      if (!result.worst_slice.empty() && db >= result.worst_slice_sqnr_db) continue;
      result.worst_slice = describe_slice(rank_, axis, i);
      result.worst_slice_sqnr_db = db;
    }
  }
  return result;
}

double kept_floor(const std::vector<Int8Output>& outputs) {
  double floor = exact_db;
  for (const Int8Output& output : outputs) {
    floor = std::min({floor, output.sqnr_db, output.worst_slice_sqnr_db + slice_allowance_db});
  }
  return floor;
}

}  // namespace plumb::quantize
