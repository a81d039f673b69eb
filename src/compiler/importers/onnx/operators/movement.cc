#include "runtime/ops/movement.h"

#include "compiler/importers/formulas.h"
#include "compiler/importers/onnx/operator_table.h"
#include "runtime/ops/reshape.h"

namespace plumb::onnx {
namespace {

/// A list that is an attribute before opset `input_since`, and an input from then on. It may be left out.
Expr attribute_or_input(OnnxNode& node, std::string_view name, size_t input, int64_t input_since) {
  if (node.opset() >= input_since) return node.shape_input(input);
  return node.has_attribute(name) ? node.ints(node.integers(name)) : Expr();
}

Expr unless_empty(Expr list) { return list && list.known_size() == 0 ? Expr() : list; }

Results identity(OnnxNode& node) { return node.binding(0); }
Results reshape(OnnxNode& node) {
  return node.input(0).apply(Reshape{node.flag("allowzero")}, {attribute_or_input(node, "shape", 1, 5)});
}

Results flatten(OnnxNode& node) { return node.apply(Flatten{node.integer("axis", 1)}); }
Results transpose(OnnxNode& node) { return node.apply(Transpose{node.integers("perm")}); }
Results concatenate(OnnxNode& node) {
  return concat(node.inputs(), node.opset() < 4 ? node.integer("axis", 1) : node.integer("axis"));
}

Results size(OnnxNode& node) { return node.input(0).shape().reduce(ReduceKind::Prod, {0}, false); }
Results shape(OnnxNode& node) { return node.input(0).shape(node.integer("start", 0), node.integer("end", INT64_MAX)); }

Results squeeze(OnnxNode& node) {
  const Expr axes = unless_empty(attribute_or_input(node, "axes", 1, 13));
  return node.input(0).apply(Squeeze{}, {axes ? distinct_axes(axes.as_vector(), node.input(0)) : axes});
}

Results unsqueeze(OnnxNode& node) {
  return node.input(0).apply(Unsqueeze{}, {attribute_or_input(node, "axes", 1, 13).as_vector()});
}

/// Exporters write the largest int32 or int64 for "as far as it goes", also where the step is negative.
Expr slice_ends(Expr ends, Expr steps) {
  if (!steps || (steps.as_vector() < 0).cast(DType::Int32).reduce(ReduceKind::Sum, {0}).known_scalar() == 0)
    return ends;
  ends = ends.cast(DType::Int64);
  return where((steps < 0) & (equal(ends, INT32_MAX) | equal(ends, INT64_MAX)), ends.ints({INT64_MIN}), ends);
}

Results slice(OnnxNode& node) {
  if (node.opset() >= 10) {
    const Expr steps = node.shape_input(4);
    return node.input(0).apply(
        Slice{}, {node.shape_input(1), slice_ends(node.shape_input(2), steps), node.shape_input(3), steps});
  }
  return node.input(0).apply(Slice{},
                             {attribute_or_input(node, "starts", 1, 10), attribute_or_input(node, "ends", 2, 10),
                              attribute_or_input(node, "axes", 3, 10)});
}

Results split(OnnxNode& node) {
  const auto count = static_cast<int64_t>(node.output_count());
  require(node.integer("num_outputs", count) == count, "num_outputs differs from its {} outputs", count);
  const Expr sizes = node.opset() < 2 && node.has(1) ? node.shape_input(1).cast(DType::Int64)
                                                     : attribute_or_input(node, "split", 1, 13);
  return node.input(0).apply_all(Split{node.integer("axis", 0), count}, {unless_empty(sizes)});
}

Results pad(OnnxNode& node) {
  const Pad op{node.choice<PadMode>("mode", {{"constant", PadMode::Constant},
                                             {"reflect", PadMode::Reflect},
                                             {"edge", PadMode::Edge},
                                             {"wrap", PadMode::Wrap}})};
  const Expr x = node.input(0);
  const Expr fill = node.opset() < 11 ? x.number(node.real("value", 0)) : unless_empty(node.optional(2));
  return x.apply(op,
                 {attribute_or_input(node, node.opset() < 2 ? "paddings" : "pads", 1, 11), fill, node.shape_input(3)});
}

Results tile(OnnxNode& node) {
  if (node.opset() >= 6) return node.apply(Tile{});
  const Expr x = node.input(0);
  const Expr count = node.shape_input(1).cast(DType::Int64).as_vector();
  const Expr axis = node.shape_input(2).cast(DType::Int64).as_vector() % x.axis_count();
  return x.apply(Tile{}, {where(equal(x.axes_from(0), axis), count, count.number(1))});
}

Results center_crop_pad(OnnxNode& node) {
  const Expr x = node.input(0);
  const Expr axes = node.has_attribute("axes") ? node.ints(node.integers("axes")) : x.axes_from(0);
  const Expr growth = node.shape_input(1).cast(DType::Int64) - x.shape().gather(0, axes);
  const Expr before = growth / 2;
  return x.apply(Pad{}, {concat({before, growth - before}, 0), {}, axes});
}

bool channels_vary_slowest(OnnxNode& node) { return node.choice<bool>("mode", {{"DCR", false}, {"CRD", true}}); }

Results depth_to_space(OnnxNode& node) {
  const Expr x = node.input(0);
  const int64_t block = node.positive("blocksize");
  const Expr batch = x.extent(0);
  const Expr channels = x.extent(1) / (block * block);
  const Expr image = x.shape(2);
  const Expr spread =
      channels_vary_slowest(node)
          ? x.view({batch, channels, block, block, x.extent(2), x.extent(3)}).transpose({0, 1, 4, 2, 5, 3})
          : x.view({batch, block, block, channels, x.extent(2), x.extent(3)}).transpose({0, 3, 4, 1, 5, 2});
  return spread.view({batch, channels, image * block});
}

Results space_to_depth(OnnxNode& node) {
  const Expr x = node.input(0);
  const int64_t block = node.positive("blocksize");
  const Expr height = x.extent(2) / block;
  const Expr width = x.extent(3) / block;
  return x.view({x.extent(0), x.extent(1), height, block, width, block})
      .transpose(channels_vary_slowest(node) ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4})
      .view({x.extent(0), x.extent(1) * (block * block), height, width});
}

constexpr SourceOperator operators[] = {
    {"CenterCropPad", 18, center_crop_pad},
    {"Concat", 1, concatenate},
    {"DepthToSpace", 1, depth_to_space},
    {"DynamicSlice", 1, direct<Slice>},
    {"Expand", 8, direct<Expand>},
    {"Flatten", 1, flatten},
    {"Identity", 1, identity},
    {"Pad", 1, pad},
    {"Reshape", 1, reshape},
    {"Shape", 1, shape},
    {"Size", 1, size},
    {"Slice", 1, slice},
    {"SpaceToDepth", 1, space_to_depth},
    {"Split", 1, split},
    {"Squeeze", 1, squeeze},
    {"Tile", 1, tile},
    {"Transpose", 1, transpose},
    {"Unsqueeze", 1, unsqueeze},
};

}  // namespace

Family movement_operators() { return operators; }

}  // namespace plumb::onnx
