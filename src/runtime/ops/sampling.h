#pragma once

#include "runtime/ops/resize.h"

namespace plumb {

enum class GridPadding { Zeros, Border, Reflection };
std::span<const std::string_view> enum_names(GridPadding);

/// (x [N, C, spatial...], grid [N, output..., spatial rank]) -> [N, C, output...]. The grid holds coordinates in
/// [-1, 1], innermost axis first.
struct GridSample {
  static constexpr std::string_view name = "GridSample";
  ResizeMode mode = ResizeMode::Linear;
  GridPadding padding = GridPadding::Zeros;
  bool align_corners = false;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x [N, C, H, W], boxes [R, 4] as (x, y, x, y), batch indices [R]) -> [R, C, height, width].
struct RoiAlign {
  static constexpr std::string_view name = "RoiAlign";
  int64_t height = 1;
  int64_t width = 1;
  int64_t sampling_ratio = 0;  ///< Samples per bin and axis; 0 adapts it to the box.
  double spatial_scale = 1;
  bool maximum = false;  ///< Otherwise the samples are averaged.
  bool half_pixel = true;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
