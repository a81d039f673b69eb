#include "verify/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/convert.h"
#include "core/dtype.h"
#include "core/format.h"
#include "measure/summary.h"

namespace plumb {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
/// Attention masks hold the lowest float. As the scale of their tensor it would excuse any error in the rest.
constexpr double mask_magnitude = 1e30;
/// A few random variants show the usual size of an element's error, not its extreme.
constexpr double spread_margin = 4;

bool same_type(const Tensor& a, const Tensor& b) { return a.dtype() == b.dtype() && a.shape() == b.shape(); }

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : infinity;
}

/// Large 64-bit integers can differ although their doubles are equal.
std::vector<double> distances(const Tensor& a, const Tensor& b, const std::vector<double>& b_values) {
  std::vector<double> result = to_doubles(a);
  const bool wide_integers = is_integer(a.dtype()) && size_of(a.dtype()) == sizeof(int64_t);
  for (size_t i = 0; i < result.size(); ++i) {
    result[i] = distance(result[i], b_values[i]);
    const size_t at = i * sizeof(int64_t);
    if (wide_integers && std::memcmp(a.bytes() + at, b.bytes() + at, sizeof(int64_t)) != 0)
      result[i] = std::max(result[i], 1.0);
  }
  return result;
}

double scale_of(const std::vector<double>& values) {
  // Kernels may flush subnormal numbers to zero.
  double largest = 1 / mask_magnitude;
  for (const double value : values) {
    if (std::abs(value) < mask_magnitude) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

}  // namespace

double tolerance_of(DType dtype) {
  switch (dtype) {
    case DType::Float64: return 1e-6;
    case DType::Float32: return 1e-4;
    case DType::Float16: return 4e-3;
    case DType::BFloat16: return 3e-2;
    default: return 0;
  }
}

void Variants::add(const Tensor& variant) {
  if (!same_type(variant, wanted_)) {
    other_shapes_.push_back(variant);
    return;
  }
  const std::vector<double> strays = distances(variant, wanted_, to_doubles(wanted_));
  spread_.resize(strays.size());
  for (size_t i = 0; i < strays.size(); ++i) spread_[i] = std::max(spread_[i], strays[i]);
}

Difference Variants::compare(const Tensor& got, double float_tolerance) const {
  if (!same_type(got, wanted_)) {
    const auto explains = [&](const Tensor& variant) { return same_type(got, variant); };
    if (std::any_of(other_shapes_.begin(), other_shapes_.end(), explains)) return {infinity};
    return {infinity, std::max<int64_t>(got.size(), 1), format("it is {} instead of {}", got, wanted_)};
  }
  const bool floats = is_float(got.dtype());
  const double tolerance = floats ? std::max(tolerance_of(got.dtype()), float_tolerance) : 0;
  const std::vector<double> wanted = to_doubles(wanted_);
  const std::vector<double> errors = distances(got, wanted_, wanted);
  const double scale = std::max(scale_of(wanted), floats ? 0.0 : 1.0);

  Difference difference;
  int64_t worst = -1;
  for (int64_t i = 0; i < got.size(); ++i) {
    if (errors[i] == 0) continue;
    const double magnitude = std::isfinite(wanted[i]) ? std::max(scale, std::abs(wanted[i])) : scale;
    difference.error = std::max(difference.error, errors[i] / magnitude);
    const double excused = spread_.empty() ? 0 : spread_[i] * (floats ? spread_margin : 1);
    if (errors[i] <= tolerance * magnitude + excused) continue;
    ++difference.wrong;
    if (worst < 0 || errors[i] > errors[worst]) worst = i;
  }
  if (worst >= 0) {
    difference.detail =
        format("{} of {} elements differ; the worst, at {}, is {:.7g} instead of {:.7g}", difference.wrong, got.size(),
               unravel(worst, got.shape()), to_doubles(got)[worst], wanted[worst]);
  }
  return difference;
}

}  // namespace plumb
