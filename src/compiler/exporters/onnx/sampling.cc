#include "runtime/ops/sampling.h"

#include <array>

#include "compiler/exporters/onnx/graph_writer.h"
#include "runtime/ops/selection.h"
#include "runtime/ops/suppression.h"

namespace plumb::onnx_export {
namespace {

Id resize(GraphWriter& out, const Resize& op) {
  constexpr auto roundings = std::to_array({"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  const auto unless_empty = [&](size_t i, DType dtype) {
    return out.has(i) && out.type(i).shape != Shape{0} ? out.input_as(i, dtype) : left_out;
  };
  const std::string coordinates = op.coordinates == ResizeCoordinates::TfHalfPixelForNearest
                                      ? "tf_half_pixel_for_nn"
                                      : std::string(enum_name(op.coordinates));
  Attributes attributes = {{"mode", std::string(enum_name(op.mode))},
                           {"coordinate_transformation_mode", coordinates},
                           {"nearest_mode", roundings.at(static_cast<size_t>(op.rounding))},
                           {"cubic_coeff_a", op.cubic_coefficient},
                           {"extrapolation_value", op.extrapolation},
                           {"exclude_outside", flag(op.exclude_outside)}};
  const size_t in_every_opset = attributes.size();
  if (!op.axes.empty()) attributes.push_back({"axes", op.axes});
  if (op.antialias) attributes.push_back({"antialias", flag(true)});
  if (op.aspect != ResizeAspect::Stretch)
    attributes.push_back({"keep_aspect_ratio_policy", std::string(enum_name(op.aspect))});
  if (attributes.size() > in_every_opset) out.need_opset(18);
  if (op.coordinates == ResizeCoordinates::HalfPixelSymmetric) out.need_opset(19);
  return out.add(
      "Resize",
      {out.input(0), unless_empty(1, DType::Float32), unless_empty(2, DType::Float32), unless_empty(3, DType::Int64)},
      attributes);
}

Id grid_sample(GraphWriter& out, const GridSample& op) {
  if (out.type(0).rank() != 4) out.need_opset(20);
  const std::string prefix = op.mode == ResizeMode::Nearest || out.has_opset(20) ? "" : "bi";
  return out.add("GridSample", out.inputs(),
                 {{"mode", prefix + std::string(enum_name(op.mode))},
                  {"padding_mode", std::string(enum_name(op.padding))},
                  {"align_corners", flag(op.align_corners)}});
}

Id roi_align(GraphWriter& out, const RoiAlign& op) {
  return out.add("RoiAlign", {out.input(0), out.input(1), out.input_as(2, DType::Int64)},
                 {{"output_height", op.height},
                  {"output_width", op.width},
                  {"sampling_ratio", op.sampling_ratio},
                  {"spatial_scale", op.spatial_scale},
                  {"mode", op.maximum ? "max" : "avg"},
                  {"coordinate_transformation_mode", op.half_pixel ? "half_pixel" : "output_half_pixel"}});
}

Id suppression(GraphWriter& out, const NonMaxSuppression& op) {
  return out.add(
      "NonMaxSuppression",
      {out.input_as(0, DType::Float32), out.input_as(1, DType::Float32), out.single_input(2, DType::Int64, {1}),
       out.single_input(3, DType::Float32, {1}), out.single_input(4, DType::Float32, {1})},
      {{"center_point_box", flag(op.centered)}});
}

}  // namespace

std::optional<Ids> write_sampling(GraphWriter& out, const Op& op) {
  if (const auto* it = op.as<Resize>()) return Ids{resize(out, *it)};
  if (const auto* it = op.as<GridSample>()) return Ids{grid_sample(out, *it)};
  if (const auto* it = op.as<RoiAlign>()) return Ids{roi_align(out, *it)};
  if (const auto* it = op.as<NonMaxSuppression>()) return Ids{suppression(out, *it)};
  if (const auto* it = op.as<TopK>()) {
    return out.add_node("TopK", {out.input(0), out.single_input(1, DType::Int64, {1})}, 2,
                        {{"axis", it->axis}, {"largest", flag(it->largest)}});
  }
  if (const auto* it = op.as<Unique>())
    return out.add_node("Unique", out.inputs(), 4, {{"axis", it->axis}, {"sorted", flag(it->sorted)}});
  return as_results(op.as<NonZero>() != nullptr ? out.add("NonZero", out.inputs()) : left_out);
}

}  // namespace plumb::onnx_export
