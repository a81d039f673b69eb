#pragma once

#include <array>

#include "runtime/graph/op.h"

namespace plumb {

/// Where the whole of a resized frame lies in an image. It may reach past the image's edges.
struct FramePlace {
  int64_t top = 0;
  int64_t left = 0;
  int64_t height = 0;
  int64_t width = 0;

  static FramePlace of(const Tensor& four_integers);
};

/// The two pixels around a resized one along an axis, with half-pixel centres, as in OpenCV's INTER_LINEAR.
struct FrameTap {
  int64_t low = 0;
  int64_t high = 0;
  double high_share = 0;

  /// For pixel `index` of `from` pixels that are resized to `to`.
  static FrameTap of(int64_t index, int64_t from, int64_t to);
};

/// (a [N, H, W], b, c, place [4]) -> float32 [N, height, width, channels]: a camera's bytes become a network's input.
/// `b` and `c` have one shape, in which a sample may serve two rows and two columns. Each pixel's colours are converted
/// and clipped to [0, 255]. The frame is then resized into its `FramePlace`, padded and normalised.
struct SampleFrame {
  static constexpr std::string_view name = "SampleFrame";
  static constexpr uint32_t shape_operands = operand_set(3);
  int64_t height = 1;
  int64_t width = 1;
  /// [4, channels]: what a, b and c each add to a channel per unit, and then a constant.
  std::vector<double> colours;
  /// These three have a value for each of up to three channels.
  std::vector<double> padding;
  std::vector<double> mean;
  std::vector<double> deviation;
  /// Lower levels of `a` count as this one.
  int64_t least_level = 0;

  int64_t channels() const { return std::ssize(padding); }
  /// The rows of `colours`, the padding, the mean and the deviation's reciprocal, each filled up to four channels.
  std::array<std::array<float, 4>, 7> as_quads() const;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
