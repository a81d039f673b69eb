#pragma once

#include <string>
#include <vector>

#include "plumb/tensor.h"

namespace plumb {

/// How far a tensor is from the one that was wanted.
struct Difference {
  /// The largest error, as a share of the largest wanted magnitude. Infinite if the types or shapes differ, or a NaN
  /// or an infinity is out of place.
  double error = 0;
  int64_t wrong = 0;   ///< Elements past the tolerance.
  std::string detail;  ///< The worst of them, in words.
  /// Whether they are wrong only beside the other values of their channel, not beside the tensor's largest.
  bool is_faint = false;

  bool ok() const { return wrong == 0; }
};

/// Attention masks hold the lowest float. As the scale of their tensor it would excuse any error in the rest.
constexpr double mask_magnitude = 1e30;
constexpr double largest_half = 65504;

/// Infinite if a NaN or an infinity is out of place.
double distance(double a, double b);
/// Masks, NaN and infinities aside.
double largest_magnitude(const Tensor& tensor);

/// For each element, the error that `tolerance` allows it: a share of the tensor's largest magnitude, and less in a
/// channel or slice of small values, such as the scores that lie beside a detector's boxes.
std::vector<double> allowed_errors(const std::vector<double>& wanted, const Shape& shape, double tolerance);

/// The error that rounding in this type explains, as a share of the largest magnitude. It is 0 for integers.
double tolerance_of(DType dtype);

/// The results of computing one tensor again with other rounding errors.
class Variants {
 public:
  /// `limits`, if given, holds for each element a float32 error that nothing excuses.
  explicit Variants(Tensor wanted, Tensor limits = {}) : wanted_(std::move(wanted)), limits_(std::move(limits)) {}

  void add(const Tensor& variant);
  /// An element is right if it is within the tolerance, or if the variants stray about as far from the wanted one.
  /// Floats get at least `float_tolerance`.
  Difference compare(const Tensor& got, double float_tolerance) const;

 private:
  Tensor wanted_;
  Tensor limits_;
  std::vector<double> spread_;        ///< For each element; infinite where a variant is not finite.
  std::vector<Tensor> other_shapes_;  ///< Where a size depends on the data.
};

inline Difference compare(const Tensor& got, const Tensor& wanted, double float_tolerance = 0) {
  return Variants(wanted).compare(got, float_tolerance);
}

}  // namespace plumb
