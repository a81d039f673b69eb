#include "runtime/ops/movement.h"
#include "compiler/importers/tflite/operator_table.h"
#include "compiler/importers/tflite/quantization.h"
#include "runtime/ops/reshape.h"

namespace plumb::tflite {
namespace {

Results identity(const TfliteNode& node) { return node.input(0); }
Results shape(const TfliteNode& node) { return node.input(0).shape(); }
Results rank(const TfliteNode& node) { return node.input(0).shape().extent(0).as_scalar(); }

Results reshape(const TfliteNode& node) {
  enum { NewShape };
  const Expr x = node.input(0);
  if (node.has(1) && node.rank(1) == 1) return x.view({node.indices(1)});
  const Ints extents = node.options().integers(NewShape);
  // The first converters write a scalar's shape as [0].
  return x.view({x.ints(extents == Ints{0} ? Ints{} : extents)});
}

Results squeeze(const TfliteNode& node) {
  const Ints axes = node.options().integers(0);
  return axes.empty() ? node.input(0).apply(Squeeze{}) : node.input(0).squeeze(axes);
}

Results expand_dims(const TfliteNode& node) { return node.input(0).apply(Unsqueeze{}, {node.indices(1).as_vector()}); }

Results transpose(const TfliteNode& node) {
  Ints order = node.constant_ints(1);
  for (int64_t& axis : order) axis = normalize_axis(axis, std::ssize(order));
  return node.input(0).transpose(order);
}

Exprs all_inputs(const TfliteNode& node) {
  Exprs parts;
  for (size_t i = 0; i < node.input_count(); ++i) parts.push_back(in_result_scale(node, i));
  return parts;
}

Results concatenation(const TfliteNode& node) {
  enum { Axis, FusedActivation };
  if (activation_of(node, FusedActivation) != Activation::None) unsupported("a fused activation is not supported");
  Exprs parts = all_inputs(node);
  for (Expr& part : parts) part = part.rank() == 0 ? part.as_vector() : part;
  return concat(parts, node.options().integer(Axis));
}

Results pack(const TfliteNode& node) {
  enum { ValuesCount, Axis };
  return stack(all_inputs(node), node.options().integer(Axis));
}

Results unpack(const TfliteNode& node) {
  enum { Num, Axis };
  const int64_t axis = node.options().integer(Axis);
  Exprs parts = node.input(0).split(axis, std::ssize(node.def().outputs));
  for (Expr& part : parts) part = part.squeeze({axis});
  return parts;
}

Results split(const TfliteNode& node) {
  return node.input(1).split(node.constant_int(0), std::ssize(node.def().outputs));
}

Results split_v(const TfliteNode& node) {
  const Expr x = node.input(0);
  const int64_t axis = node.constant_int(2);
  Expr sizes = node.indices(1);
  if (const std::optional<Ints> known = sizes.known_ints(); !known || !is_static(*known)) {
    sizes = where(sizes < 0, x.extent(axis) - maximum(sizes, 0).reduce(ReduceKind::Sum, {0}), sizes);
  }
  return x.apply_all(Split{axis, std::ssize(node.def().outputs)}, {sizes});
}

/// The quantised value that stands for 0 in the output.
Expr zero_of(const TfliteNode& node) {
  return node.input(0).number(holds_quantized(node.result()) ? static_cast<double>(node.result().zero_points[0]) : 0);
}

Expr pad_amounts(const TfliteNode& node) { return node.indices(1).transpose({1, 0}).as_vector(); }

Results pad(const TfliteNode& node) {
  return node.input(0).apply(Pad{}, {pad_amounts(node), node.has(2) ? node.input(2).as_scalar() : zero_of(node)});
}

Results mirror_pad(const TfliteNode& node) {
  enum { Reflect, Symmetric };
  Expr x = node.input(0);
  if (node.options().choice(0) == Reflect) return x.apply(Pad{PadMode::Reflect}, {pad_amounts(node)});
  for (int axis = 0; axis < node.rank(0); ++axis) {
    const Expr amounts = node.indices(1).at(0, axis);
    if (amounts.known_ints() == Ints{0, 0}) continue;
    const Expr extent = x.extent(axis);
    x = concat(
        {x.slice(axis, 0, amounts.at(0, 0)).flip(axis), x, x.slice(axis, extent - amounts.at(0, 1), extent).flip(axis)},
        axis);
  }
  return x;
}

Results tile(const TfliteNode& node) { return node.input(0).apply(Tile{}, {node.indices(1)}); }
Results broadcast_to(const TfliteNode& node) { return node.input(0).expand({node.indices(1)}); }
Results fill(const TfliteNode& node) { return node.input(1).expand({node.indices(0)}); }
Results zeros_like(const TfliteNode& node) { return node.input(0).number(0).expand({node.input(0).shape()}); }

Results broadcast_args(const TfliteNode& node) {
  const Expr length = maximum(node.input(0).extent(0), node.input(1).extent(0));
  const auto aligned = [&](Expr extents) { return extents.pad(0, length - extents.extent(0), 0, 1); };
  const Expr first = aligned(node.input(0));
  return where(equal(first, 1), aligned(node.input(1)), first);
}

Results reverse(const TfliteNode& node) {
  Expr x = node.input(0);
  for (const int64_t axis : node.constant_ints(1)) x = x.flip(axis);
  return x;
}

int64_t block_size(const TfliteNode& node) {
  const int64_t block = node.options().integer(0);
  require(block > 0, "the block size must be positive, but is {}", block);
  return block;
}

Results depth_to_space(const TfliteNode& node) {
  const int64_t block = block_size(node);
  const Expr x = node.input(0);
  const Expr channels = x.extent(3) / (block * block);
  return x.view({x.shape(0, 3), block, block, channels})
      .transpose({0, 1, 3, 2, 4, 5})
      .view({x.extent(0), x.shape(1, 3) * block, channels});
}

Results space_to_depth(const TfliteNode& node) {
  const int64_t block = block_size(node);
  const Expr x = node.input(0);
  return x.view({x.extent(0), x.extent(1) / block, block, x.extent(2) / block, block, x.extent(3)})
      .transpose({0, 1, 3, 2, 4, 5})
      .view({x.extent(0), x.shape(1, 3) / block, x.extent(3) * (block * block)});
}

constexpr SourceOperator operators[] = {
    {"BROADCAST_ARGS", broadcast_args},
    {"BROADCAST_TO", broadcast_to},
    {"CONCATENATION", concatenation},
    {"DENSIFY", identity},
    {"DEPTH_TO_SPACE", depth_to_space},
    {"EXPAND_DIMS", expand_dims},
    {"FILL", fill},
    {"MIRROR_PAD", mirror_pad},
    {"PACK", pack},
    {"PAD", pad},
    {"PADV2", pad},
    {"RANK", rank},
    {"RESHAPE", reshape},
    {"REVERSE_V2", reverse},
    {"SHAPE", shape},
    {"SPACE_TO_DEPTH", space_to_depth},
    {"SPLIT", split},
    {"SPLIT_V", split_v},
    {"SQUEEZE", squeeze},
    {"TILE", tile},
    {"TRANSPOSE", transpose},
    {"UNPACK", unpack},
    {"ZEROS_LIKE", zeros_like},
};

}  // namespace

Family movement_operators() { return operators; }

}  // namespace plumb::tflite
