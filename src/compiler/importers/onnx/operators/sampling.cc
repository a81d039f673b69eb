#include "runtime/ops/sampling.h"

#include "compiler/importers/formulas.h"
#include "compiler/importers/onnx/operator_table.h"

namespace plumb::onnx {
namespace {

ResizeMode read_mode(OnnxNode& node, std::string_view fallback) {
  const std::string_view mode = node.text("mode", fallback);
  if (mode == "nearest") return ResizeMode::Nearest;
  if (mode == "linear" || mode == "bilinear" || mode == "trilinear") return ResizeMode::Linear;
  if (mode == "cubic" || mode == "bicubic") return ResizeMode::Cubic;
  fail(ErrorCode::Unsupported, "mode '{}' is not supported", mode);
}

/// Scales that leave the whole shape as it is copy the input, as in PyTorch and ONNX Runtime. PyTorch's plain cubic
/// kernel still interpolates, and so does the specification.
Expr effective_scales(Expr x, const Resize& op, Expr scales) {
  if ((op.mode == ResizeMode::Cubic && !op.antialias) || scales.rank() != 1) return scales;
  const Expr changes = ((scales < 1) | (scales >= 2)).cast(DType::Int32).reduce(ReduceKind::Sum, {0});
  if (changes.known_scalar() > 0.0) return scales;
  const Expr extents = op.axes.empty() ? x.shape() : x.shape().gather(0, x.ints(op.axes));
  const Expr growth = (extents.cast(scales.dtype()) * scales).cast(DType::Int64) - extents;
  return where(equal(growth.unary(UnaryKind::Abs).reduce(ReduceKind::Sum, {0}), 0), scales.number(1), scales);
}

Resize legacy_resize(OnnxNode& node) {
  return {read_mode(node, "nearest"), ResizeCoordinates::Asymmetric, ResizeRounding::Floor};
}

Results upsample(OnnxNode& node) {
  const Expr x = node.input(0);
  const Resize op = legacy_resize(node);
  if (node.opset() >= 9) return x.apply(op, {{}, effective_scales(x, op, node.shape_input(1))});
  std::vector<float> scales = node.reals("scales");
  if (node.opset() < 7 && scales.empty())
    scales = {1, 1, static_cast<float>(node.real("height_scale", 0)), static_cast<float>(node.real("width_scale", 0))};
  return x.apply(op, {{}, effective_scales(x, op, x.constant(Tensor::from({std::ssize(scales)}, scales)))});
}

/// In opset 10 the nearest pixel is the earlier one along an axis that grows, and the later one where it shrinks.
Expr resize_10(OnnxNode& node) {
  Resize op = legacy_resize(node);
  const Expr scales = effective_scales(node.input(0), op, node.shape_input(1));
  const bool never_shrinks = scales.reduce(ReduceKind::Min, {0}).known_scalar() >= 1.0;
  if (op.mode != ResizeMode::Nearest || never_shrinks) return node.input(0).apply(op, {{}, scales});
  const Expr grown = node.input(0).apply(op, {{}, maximum(scales, 1)});
  op.rounding = ResizeRounding::Ceil;
  return grown.apply(op, {{}, minimum(scales, 1)});
}

Results resize(OnnxNode& node) {
  if (node.opset() < 11) return resize_10(node);
  using Coordinates = ResizeCoordinates;
  const Resize op{read_mode(node, "nearest"),
                  node.choice<Coordinates>("coordinate_transformation_mode",
                                           {{"half_pixel", Coordinates::HalfPixel},
                                            {"half_pixel_symmetric", Coordinates::HalfPixelSymmetric},
                                            {"pytorch_half_pixel", Coordinates::PytorchHalfPixel},
                                            {"align_corners", Coordinates::AlignCorners},
                                            {"asymmetric", Coordinates::Asymmetric},
                                            {"tf_half_pixel_for_nn", Coordinates::TfHalfPixelForNearest},
                                            {"tf_crop_and_resize", Coordinates::TfCropAndResize}}),
                  node.choice<ResizeRounding>("nearest_mode", {{"round_prefer_floor", ResizeRounding::HalfDown},
                                                               {"round_prefer_ceil", ResizeRounding::HalfUp},
                                                               {"floor", ResizeRounding::Floor},
                                                               {"ceil", ResizeRounding::Ceil}}),
                  node.choice<ResizeAspect>("keep_aspect_ratio_policy", {{"stretch", ResizeAspect::Stretch},
                                                                         {"not_larger", ResizeAspect::NotLarger},
                                                                         {"not_smaller", ResizeAspect::NotSmaller}}),
                  node.integers("axes"),
                  node.real("cubic_coeff_a", -0.75),
                  node.real("extrapolation_value", 0),
                  node.flag("exclude_outside"),
                  node.flag("antialias")};
  Exprs parameters{node.shape_input(1), node.shape_input(2), node.shape_input(3)};
  if (op.coordinates != Coordinates::TfCropAndResize) parameters[0] = {};
  for (Expr& parameter : parameters) {
    if (parameter && parameter.known_size() == 0) parameter = {};
  }
  if (!parameters[0] && parameters[1] && !parameters[2])
    parameters[1] = effective_scales(node.input(0), op, parameters[1]);
  return node.input(0).apply(op, parameters);
}

Results grid_sample(OnnxNode& node) {
  const auto padding = node.choice<GridPadding>(
      "padding_mode",
      {{"zeros", GridPadding::Zeros}, {"border", GridPadding::Border}, {"reflection", GridPadding::Reflection}});
  return node.apply(GridSample{read_mode(node, "linear"), padding, node.flag("align_corners")});
}

Results affine_grid(OnnxNode& node) {
  const Expr theta = node.input(0).widened();
  const Expr size = node.shape_input(1);
  const int64_t rank = size.known_size() >= 0 ? size.known_size() - 2 : theta.dim(1);
  node.needs(rank != unknown_dim, "the number of spatial axes");
  require(rank == 2 || rank == 3, "it must have 2 or 3 spatial axes");
  return plumb::affine_grid(theta, size.slice(0, 2, INT64_MAX), rank, node.flag("align_corners"))
      .cast(node.input(0).dtype());
}

Results roi_align(OnnxNode& node) {
  const bool half_pixel = node.opset() >= 16 && node.choice<bool>("coordinate_transformation_mode",
                                                                  {{"half_pixel", true}, {"output_half_pixel", false}});
  return node.apply(RoiAlign{node.positive("output_height", 1), node.positive("output_width", 1),
                             node.integer("sampling_ratio", 0), node.real("spatial_scale", 1),
                             node.choice<bool>("mode", {{"avg", false}, {"max", true}}), half_pixel});
}

constexpr SourceOperator operators[] = {
    {"AffineGrid", 20, affine_grid}, {"GridSample", 16, grid_sample}, {"Resize", 10, resize},
    {"RoiAlign", 10, roi_align},     {"Upsample", 1, upsample},       {"com.microsoft.GridSample", 1, grid_sample},
};

}  // namespace

Family sampling_operators() { return operators; }

}  // namespace plumb::onnx
