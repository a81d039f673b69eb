#include "tools/verify/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/core/format.h"
#include "runtime/core/shape.h"
#include "tools/measure/summary.h"

namespace plumb {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
/// A slice is allowed this many times the tolerance of its own largest magnitude, since its sums may cancel.
constexpr double slice_margin = 10;
/// However small a slice is, it keeps this share of the whole tensor's allowance.
constexpr double least_slice_share = 0.01;
constexpr int64_t smallest_slice = 8;
/// A few random variants show the usual size of an element's error, not its extreme.
constexpr double spread_margin = 4;

bool same_type(const Tensor& a, const Tensor& b) { return a.dtype() == b.dtype() && a.shape() == b.shape(); }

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

double magnitude_at(double wanted, double scale) {
  return std::isfinite(wanted) ? std::max(scale, std::abs(wanted)) : scale;
}

/// Calls `visit(position, index)` for every element, with its index along `axis`.
template <class Visit>
void along(const Shape& shape, size_t axis, const Visit& visit) {
  const int64_t size = element_count(shape);
  const int64_t stride = contiguous_strides(shape)[axis];
  for (int64_t position = 0; position < size;) {
    for (int64_t index = 0; index < shape[axis]; ++index) {
      for (int64_t i = 0; i < stride; ++i) visit(position++, index);
    }
  }
}

/// ", all at index 3 of axis 1", for the first axis of which that holds.
std::string common_slice(const std::vector<int64_t>& positions, const Shape& shape) {
  const Ints strides = contiguous_strides(shape);
  for (size_t axis = 0; positions.size() > 1 && axis < shape.size(); ++axis) {
    const auto index_of = [&](int64_t position) { return position / strides[axis] % shape[axis]; };
    const auto agrees = [&](int64_t position) { return index_of(position) == index_of(positions[0]); };
    if (shape[axis] > 1 && std::all_of(positions.begin(), positions.end(), agrees))
      return format(", all at index {} of axis {}", index_of(positions[0]), axis);
  }
  return "";
}

}  // namespace

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : infinity;
}

double largest_magnitude(const Tensor& tensor) { return scale_of(to_doubles(tensor)); }

std::vector<double> allowed_errors(const std::vector<double>& wanted, const Shape& shape, double tolerance) {
  const double scale = scale_of(wanted);
  std::vector<double> allowed(wanted.size(), tolerance * scale);
  for (size_t axis = 0; tolerance > 0 && axis < shape.size(); ++axis) {
    if (shape[axis] < 2 || std::ssize(wanted) / shape[axis] < smallest_slice) continue;
    std::vector<double> largest(shape[axis]);
    along(shape, axis,
          [&](int64_t at, int64_t index) { largest[index] = std::max(largest[index], std::abs(wanted[at])); });
    for (double& limit : largest) limit = tolerance * std::max(slice_margin * limit, least_slice_share * scale);
    along(shape, axis, [&](int64_t at, int64_t index) { allowed[at] = std::min(allowed[at], largest[index]); });
  }
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (magnitude_at(wanted[i], scale) > scale) allowed[i] = tolerance * std::abs(wanted[i]);
  }
  return allowed;
}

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
  const std::vector<double> allowed = allowed_errors(wanted, wanted_.shape(), tolerance);
  const std::span<const float> limits = limits_ ? limits_.values<float>() : std::span<const float>();

  Difference difference = {.is_faint = true};
  std::vector<int64_t> wrong;
  for (int64_t i = 0; i < got.size(); ++i) {
    if (errors[i] == 0) continue;
    const double magnitude = magnitude_at(wanted[i], scale);
    difference.error = std::max(difference.error, errors[i] / magnitude);
    const double excused = spread_.empty() ? 0 : spread_[i] * (floats ? spread_margin : 1);
    if (errors[i] <= allowed[i] + excused && (limits.empty() || errors[i] <= limits[i])) continue;
    wrong.push_back(i);
    difference.is_faint = difference.is_faint && errors[i] <= tolerance * magnitude;
  }
  difference.wrong = std::ssize(wrong);
  if (wrong.empty()) return difference;
  const int64_t worst =
      *std::max_element(wrong.begin(), wrong.end(), [&](int64_t a, int64_t b) { return errors[a] < errors[b]; });
  const auto not_finite = std::count_if(wrong.begin(), wrong.end(), [&](int64_t i) { return std::isinf(errors[i]); });
  difference.detail =
      format("{} of {} elements differ{}{}; the worst, at {}, is {:.7g} instead of {:.7g}", wrong.size(), got.size(),
             common_slice(wrong, got.shape()), not_finite > 0 ? format(", {} by a NaN or an infinity", not_finite) : "",
             unravel(worst, got.shape()), to_doubles(got)[worst], wanted[worst]);
  return difference;
}

}  // namespace plumb
