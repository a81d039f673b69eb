#include "runtime/ops/movement.h"

#include <algorithm>
#include <array>

#include "compiler/exporters/onnx/graph_writer.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/shape_rules.h"

namespace plumb::onnx_export {
namespace {

/// The first input as it is, and the others as int64.
Ids with_integer_operands(GraphWriter& out) {
  Ids ids = {out.input(0)};
  for (size_t i = 1; i < out.node().inputs.size(); ++i) ids.push_back(out.input_as(i, DType::Int64));
  return ids;
}

/// `shape` with each run of axes merged into one. `runs` holds their lengths.
Shape merged(const Shape& shape, const Ints& runs) {
  Shape result;
  int64_t first = 0;
  for (const int64_t length : runs) {
    result.push_back(extent_product(shape, first, first + length));
    first += length;
  }
  return result;
}

/// The importer spells DepthToSpace and SpaceToDepth as a Transpose between two Reshapes. This finds them again, unless
/// a pass has merged one of the three with a neighbour or moved its axes.
Id block_shuffle(GraphWriter& out) {
  const Graph& graph = out.graph();
  const Node* middle = graph.producer(out.node().input(0));
  const Transpose* transpose = middle != nullptr ? middle->op.as<Transpose>() : nullptr;
  const Node* first = transpose != nullptr ? graph.producer(middle->input(0)) : nullptr;
  if (first == nullptr || first->op.as<Reshape>() == nullptr || middle->origin.empty()) return left_out;

  const std::string& op = middle->origin[0].op;
  const Ints& order = transpose->permutation;
  const bool by_channel = order == Ints{0, 1, 4, 2, 5, 3};
  const bool to_space = op == "DepthToSpace" && (by_channel || order == Ints{0, 3, 4, 1, 5, 2});
  if (!to_space && (op != "SpaceToDepth" || order != Ints{0, 3, 5, 1, 2, 4})) return left_out;

  // The number of elements pins one unknown extent, but not two.
  const Shape before = graph.type(middle->input(0)).shape.value_or(Shape(6, unknown_dim));
  if (std::count(before.begin(), before.end(), unknown_dim) > 1) return left_out;
  const Shape after = permute(before, order);
  const Shape& spread = to_space ? after : before;
  const Ints as_depth{1, 3, 1, 1};
  const Ints as_space{1, 1, 2, 2};
  if (spread[3] <= 0 || spread[3] != spread[5] ||
      graph.type(first->input(0)).shape != merged(before, to_space ? as_depth : as_space) ||
      graph.type(out.node().outputs[0]).shape != merged(after, to_space ? as_space : as_depth)) {
    return left_out;
  }
  Attributes attributes = {{"blocksize", spread[3]}};
  if (to_space) attributes.push_back({"mode", by_channel ? "CRD" : "DCR"});
  return out.add(op, {out.id_of(first->input(0))}, attributes);
}

Id reshape(GraphWriter& out, const Reshape& op) {
  if (const Id shuffled = block_shuffle(out); shuffled != left_out) return shuffled;
  const std::optional<Ints> shape = out.known_ints(1);
  const bool may_hold_zero = !shape || std::count(shape->begin(), shape->end(), 0) > 0;
  return out.add("Reshape", with_integer_operands(out),
                 op.allow_zero && may_hold_zero ? Attributes{{"allowzero", flag(true)}} : Attributes());
}

Id transpose(GraphWriter& out, const Transpose& op) {
  if (op.permutation.empty() && out.type(0).rank() < 0) return out.add("Transpose", out.inputs());
  return out.transpose(out.input(0), op.permutation.empty() ? op.resolve(out.type(0).rank()) : op.permutation);
}

Id shape_of(GraphWriter& out, const ShapeOf& op) {
  Attributes attributes;
  if (op.start != 0) attributes.push_back({"start", op.start});
  if (op.end != INT64_MAX) attributes.push_back({"end", op.end});
  return out.add("Shape", out.inputs(), attributes);
}

Ids split(GraphWriter& out, const Split& op) {
  Ids inputs = {out.input(0), out.input_as(1, DType::Int64)};
  Attributes attributes = {{"axis", op.axis}};
  if (!out.has(1) && out.type(0).dim(op.axis) >= 0) {
    Ints sizes;
    for (const ValueId part : out.node().outputs) sizes.push_back(out.graph().type(part).dim(op.axis));
    inputs[1] = out.ints(sizes);
  } else if (!out.has(1)) {
    out.need_opset(18);
    attributes.push_back({"num_outputs", op.count});
  }
  return out.add_node("Split", inputs, op.count, attributes);
}

Id pad(GraphWriter& out, const Pad& op) {
  constexpr auto modes = std::to_array({"constant", "reflect", "edge", "wrap"});
  if (op.mode == PadMode::Wrap) out.need_opset(19);
  Ids inputs = {out.input(0), out.input_as(1, DType::Int64), out.single_input(2, out.type(0).dtype)};
  if (out.known(1) && out.known(3) && out.type(0).rank() >= 0) {
    inputs[1] = out.ints(
        Pad::resolve(out.type(0).rank(), out.known_ints(1).value_or(Ints()), out.known_ints(3).value_or(Ints())));
  } else if (out.has(3)) {
    out.need_opset(18);
    inputs.push_back(out.input_as(3, DType::Int64));
  }
  return out.add("Pad", inputs, {{"mode", modes.at(static_cast<size_t>(op.mode))}});
}

Id scatter(GraphWriter& out, std::string_view name, ScatterMode mode, Attributes attributes) {
  constexpr auto reductions = std::to_array({"none", "add", "mul", "max", "min"});
  if (mode >= ScatterMode::Max) out.need_opset(18);
  attributes.push_back({"reduction", reductions.at(static_cast<size_t>(mode))});
  return out.add(name, {out.input(0), out.input_as(1, DType::Int64), out.input(2)}, attributes);
}

Id one_result(GraphWriter& out, const Op& op) {
  if (const auto* it = op.as<Reshape>()) return reshape(out, *it);
  if (const auto* it = op.as<Transpose>()) return transpose(out, *it);
  if (const auto* it = op.as<ShapeOf>()) return shape_of(out, *it);
  if (const auto* it = op.as<Pad>()) return pad(out, *it);
  if (const auto* it = op.as<Flatten>()) return out.add("Flatten", out.inputs(), {{"axis", it->axis}});
  if (const auto* it = op.as<Concat>()) return out.add("Concat", out.inputs(), {{"axis", it->axis}});
  if (const auto* it = op.as<Gather>()) return out.add("Gather", with_integer_operands(out), {{"axis", it->axis}});
  if (const auto* it = op.as<GatherElements>())
    return out.add(op.name(), with_integer_operands(out), {{"axis", it->axis}});
  if (const auto* it = op.as<GatherNd>())
    return out.add(op.name(), with_integer_operands(out), {{"batch_dims", it->batch_dims}});
  if (const auto* it = op.as<ScatterElements>()) return scatter(out, op.name(), it->mode, {{"axis", it->axis}});
  if (const auto* it = op.as<ScatterNd>()) return scatter(out, op.name(), it->mode, {});
  // ONNX takes an empty list of axes for all of them.
  if (op.as<Squeeze>() != nullptr && out.known_ints(1) == Ints()) return out.input(0);
  const bool is_same_in_onnx = op.as<Squeeze>() != nullptr || op.as<Unsqueeze>() != nullptr ||
                               op.as<Slice>() != nullptr || op.as<Expand>() != nullptr || op.as<Tile>() != nullptr;
  return is_same_in_onnx ? out.add(op.name(), with_integer_operands(out)) : left_out;
}

}  // namespace

std::optional<Ids> write_movement(GraphWriter& out, const Op& op) {
  if (const auto* it = op.as<Split>()) return split(out, *it);
  return as_results(one_result(out, op));
}

}  // namespace plumb::onnx_export
