#pragma once

#include <vector>

#include "runtime/graph/op.h"

namespace plumb {

enum class ResizeMode { Nearest, Linear, Cubic };
std::span<const std::string_view> enum_names(ResizeMode);

/// Where an output pixel lies in the input.
enum class ResizeCoordinates {
  HalfPixel,
  HalfPixelSymmetric,
  PytorchHalfPixel,
  AlignCorners,
  Asymmetric,
  TfHalfPixelForNearest,
  TfCropAndResize,
};
std::span<const std::string_view> enum_names(ResizeCoordinates);

enum class ResizeRounding { HalfDown, HalfUp, Floor, Ceil };
std::span<const std::string_view> enum_names(ResizeRounding);

enum class ResizeAspect { Stretch, NotLarger, NotSmaller };
std::span<const std::string_view> enum_names(ResizeAspect);

/// Resampling along one axis: output o is the sum over t < taps of weights[o * taps + t] * input[indices[o * taps +
/// t]].
struct ResizeAxis {
  int64_t input = 0;
  int64_t output = 0;
  int64_t taps = 1;
  Ints indices;  ///< Always inside the input.
  std::vector<double> weights;
  /// Outputs that take the extrapolation value instead; empty if there are none.
  std::vector<bool> outside;

  bool is_identity() const;
};

/// (x, roi?, scales?, sizes?) -> y, with exactly one of scales and sizes not empty. They and the region of interest
/// have an entry for each of `axes`, or for every axis if that is empty, so the operator fits any layout.
struct Resize {
  static constexpr std::string_view name = "Resize";
  static constexpr uint32_t shape_operands = operand_set(1, 2, 3);
  ResizeMode mode = ResizeMode::Nearest;
  ResizeCoordinates coordinates = ResizeCoordinates::HalfPixel;
  ResizeRounding rounding = ResizeRounding::HalfDown;
  ResizeAspect aspect = ResizeAspect::Stretch;
  Ints axes;
  double cubic_coefficient = -0.75;
  double extrapolation = 0;
  bool exclude_outside = false;
  bool antialias = false;

  /// One entry for every axis of `shape`. An input that is left out is a null tensor.
  std::vector<ResizeAxis> resolve(const Shape& shape, const Tensor& roi, const Tensor& scales,
                                  const Tensor& sizes) const;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
