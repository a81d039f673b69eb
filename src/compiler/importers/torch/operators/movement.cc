#include "runtime/ops/movement.h"

#include "compiler/importers/torch/operator_table.h"
#include "compiler/importers/torch/operators/windows.h"

namespace plumb::torch {
namespace {

Exprs joined_parts(Call& call) {
  Exprs parts = call.values(call.get("tensors"));
  for (Expr& part : parts) part = part.cast(call.dtype());
  return parts;
}

Results cat(Call& call) {
  Exprs parts = joined_parts(call);
  // An empty vector may stand beside tensors of any rank.
  if (call.result().rank() > 1) std::erase_if(parts, [](Expr part) { return part.rank() == 1 && part.dim(0) == 0; });
  return concat(parts, call.integer("dim", 0));
}

Results stack_parts(Call& call) { return stack(joined_parts(call), call.integer("dim", 0)); }

int64_t part_count(const Call& call) { return std::ssize(call.node().outputs); }

/// Parts of `size`, and a last one of what is left.
Exprs split_evenly(Call& call, int axis, Expr size) {
  const int64_t count = part_count(call);
  const Expr sizes = concat({size.expand({count - 1}), call.self().extent(axis) - size * (count - 1)}, 0);
  return call.self().apply_all(Split{axis, count}, {sizes});
}

Results split(Call& call) {
  const int axis = call.axis("dim", 0);
  const std::string_view key = call.has("split_sizes") ? "split_sizes" : "split_size";
  if (call.get(key).kind != Argument::Kind::List) return split_evenly(call, axis, call.extents(key));
  return call.self().apply_all(Split{axis, part_count(call)}, {call.extents(key)});
}

Results chunk(Call& call) {
  const int axis = call.axis("dim", 0);
  const Expr chunks = call.extents("chunks");
  return split_evenly(call, axis, (call.self().extent(axis) + chunks - 1) / chunks);
}

Results tensor_split(Call& call) {
  const Expr x = call.self();
  const int axis = call.axis("dim", 0);
  const int64_t count = part_count(call);
  if (call.has("sections")) {
    const Expr longer = (call.ints({count}).iota() < x.extent(axis) % count).cast(DType::Int64);
    return x.apply_all(Split{axis, count}, {x.extent(axis) / count + longer});
  }
  const Expr bounds = join(call.builder(), {0, call.extents("indices"), INT64_MAX});
  Exprs parts;
  for (int64_t i = 0; i < count; ++i) parts.push_back(x.slice(axis, bounds.at(0, i), bounds.at(0, i + 1)));
  return parts;
}

Results unbind(Call& call) {
  const int axis = call.axis("dim", 0);
  Exprs parts = call.self().split(axis, part_count(call));
  for (Expr& part : parts) part = part.squeeze({axis});
  return parts;
}

Results repeat(Call& call) {
  Expr x = call.self();
  Expr repeats = call.extents(call.has("dims") ? "dims" : "repeats");
  while (x.rank() < call.result().rank()) x = x.unsqueeze({0});
  if (repeats.dim(0) < x.rank()) repeats = repeats.pad(0, x.rank() - repeats.dim(0), 0, 1);
  return x.apply(Tile{}, {repeats});
}

/// 0 repeats[0] times, then 1 repeats[1] times, and so on.
Expr repeated_positions(Expr repeats) {
  const Expr ends = repeats.apply(Cumulative{}, {repeats.ints({0}).as_scalar()});
  const Expr places = repeats.reduce(ReduceKind::Sum, {0}).iota().unsqueeze({1});
  return (places >= ends).cast(DType::Int64).reduce(ReduceKind::Sum, {1}, false);
}

Results repeat_interleave(Call& call) {
  call.ignore({"output_size"});
  const Expr repeats = call.extents("repeats");
  if (!call.has("self")) return repeated_positions(repeats);
  const Expr x = call.has("dim") ? call.self() : call.self().as_vector();
  const int axis = call.axis("dim", 0);
  if (repeats.dim(0) != 1) return x.gather(axis, repeated_positions(repeats.expand({x.extent(axis)})));
  const Expr spread = x.unsqueeze({axis + 1}).expand({x.shape(0, axis + 1), repeats, x.shape(axis + 1)});
  return call.shaped(spread, {x.shape(0, axis), x.extent(axis) * repeats, x.shape(axis + 1)});
}

Results flip(Call& call) {
  Expr x = call.self();
  for (const int64_t axis : call.integers("dims")) x = x.flip(axis);
  return x;
}

Results roll(Call& call) {
  const Ints axes = call.integers("dims");
  const Expr shifts = call.extents("shifts");
  const auto rolled = [&](Expr x, int64_t axis, int64_t i) {
    const Expr cut = x.extent(axis) - shifts.at(0, i) % x.extent(axis);
    return concat({x.slice(axis, cut, INT64_MAX), x.slice(axis, 0, cut)}, axis);
  };
  Expr x = call.self();
  if (axes.empty()) return rolled(x.as_vector(), 0, 0).view({x.shape()});
  for (int64_t i = 0; i < std::ssize(axes); ++i) x = rolled(x, axes[i], i);
  return x;
}

/// `amounts` holds a pair for the last axis, then one for the axis before it, and so on.
Expr padded(Expr x, PadMode mode, Expr amounts, Expr fill = {}) {
  require(amounts.dim(0) % 2 == 0 && amounts.dim(0) <= 2 * x.rank(), "{} amounts do not fit {}", amounts.dim(0),
          x.type());
  const Expr pairs = amounts.reshape({-1, 2}).flip(0).pad(0, x.rank() - amounts.dim(0) / 2, 0);
  return x.apply(Pad{mode}, {pairs.transpose({1, 0}).as_vector(), fill});
}

Results pad(Call& call) {
  const std::string_view name = call.text("mode", "constant");
  const PadMode mode = name == "reflect"     ? PadMode::Reflect
                       : name == "replicate" ? PadMode::Edge
                       : name == "circular"  ? PadMode::Wrap
                                             : PadMode::Constant;
  return padded(call.self(), mode, call.extents("pad"), call.optional("value"));
}

template <PadMode mode>
Results pad_with(Call& call) {
  return padded(call.self(), mode, call.extents("padding"));
}

/// The last three axes are viewed as `parts`, which are then put in `order`.
Expr rearranged(Call& call, const Extents& parts, const Ints& order, const Extents& image) {
  const Expr x = call.self();
  const Expr batch = x.rank() == 4 ? x.extent(0) : product(x.shape(0, -3));
  const Expr moved = x.view({batch, join(call.builder(), parts)}).transpose(order);
  return call.shaped(moved, {x.shape(0, -3), join(call.builder(), image)});
}

Results pixel_shuffle(Call& call) {
  const Expr x = call.self();
  const Expr side = call.extents("upscale_factor");
  const Expr channels = x.extent(-3) / (side * side);
  return rearranged(call, {channels, side, side, x.shape(-2)}, {0, 1, 4, 2, 5, 3}, {channels, x.shape(-2) * side});
}

Results pixel_unshuffle(Call& call) {
  const Expr x = call.self();
  const Expr side = call.extents("downscale_factor");
  return rearranged(call, {x.extent(-3), x.extent(-2) / side, side, x.extent(-1) / side, side}, {0, 1, 3, 5, 2, 4},
                    {x.extent(-3) * side * side, x.shape(-2) / side});
}

Results channel_shuffle(Call& call) {
  const Expr x = call.self();
  const Expr groups = call.extents("groups");
  Ints order = identity_permutation(std::max(x.rank(), 2) + 1);
  std::swap(order[1], order[2]);
  return call.shaped(x.view({x.extent(0), groups, x.extent(1) / groups, x.shape(2)}).transpose(order), {x.shape()});
}

Results unfold(Call& call) {
  const Expr x = call.self();
  const int axis = call.axis("dimension");
  Ints order = identity_permutation(x.rank() + 1);
  std::erase(order, axis + 1);
  order.push_back(axis + 1);
  return x.gather(axis, window_positions(x.extent(axis), call.extents("size"), call.integer("step"))).transpose(order);
}

Results im2col(Call& call) {
  const Ints kernel = call.per_axis("kernel_size", 2);
  const Ints pads = call.per_axis("padding", 2);
  Expr x = call.self().rank() == 3 ? call.self().unsqueeze({0}) : call.self();
  for (const int i : {1, 0}) {
    x = x.pad(2 + i, pads[i], pads[i]);
    x = x.gather(2 + i, window_positions(x.extent(2 + i), call.ints({kernel[i]}), call.per_axis("stride", 2)[i],
                                         call.per_axis("dilation", 2)[i]));
  }
  x = x.transpose({0, 1, 3, 5, 2, 4});
  return call.shaped(x, {call.self().shape(0, -3), product(x.shape(1, 4)), product(x.shape(4))});
}

Results col2im(Call& call) {
  const Expr x = call.self();
  const Ints kernel = call.per_axis("kernel_size", 2);
  const Expr pads = call.ints(call.per_axis("padding", 2));
  const Expr image = call.extents("output_size") + pads * 2;
  const auto positions = [&](int i) {
    return window_positions(image.at(0, i), call.ints({kernel[i]}), call.per_axis("stride", 2)[i],
                            call.per_axis("dilation", 2)[i])
        .transpose({1, 0});
  };
  const Expr pixels = (positions(0).unsqueeze({1, 3}) * image.at(0, 1) + positions(1).unsqueeze({0, 2})).as_vector();
  const Expr channels = join(call.builder(), {x.shape(0, -2), x.extent(-2) / checked_mul(kernel[0], kernel[1])});
  const Expr sums = spread_out(x.view({channels, pixels.extent(0)}), pixels, product(image), ScatterMode::Add);
  return sums.view({channels, image}).apply(Slice{}, {pads, image - pads, call.ints({-2, -1})});
}

template <int rank>
Results max_unpool(Call& call) {
  call.ignore({"stride", "padding"});
  const Expr x = call.self();
  const Expr image = call.extents("output_size");
  const Extents planes{x.shape(0, -rank), -1};
  return spread_out(x.view(planes), call.value("indices").view(planes), product(image), ScatterMode::Replace)
      .view({x.shape(0, -rank), image});
}

Results rot90(Call& call) {
  const Ints axes = call.has("dims") ? call.per_axis("dims", 2) : Ints{0, 1};
  Expr x = call.self();
  Ints order = identity_permutation(x.rank());
  std::swap(order[normalize_axis(axes[0], x.rank())], order[normalize_axis(axes[1], x.rank())]);
  for (int64_t turns = call.integer("k", 1) & 3; turns > 0; --turns) x = x.flip(axes[1]).transpose(order);
  return x;
}

/// Joins parts of at least `rank` axes along the axis that `hstack` (1) or `vstack` (2) takes.
template <int rank>
Results stack_at_least(Call& call) {
  Exprs parts = joined_parts(call);
  for (Expr& part : parts) {
    while (part.rank() < rank) part = part.unsqueeze({0});
  }
  return concat(parts, rank == 1 && call.result().rank() > 1 ? 1 : 0);
}

Results diff(Call& call) {
  const int axis = call.axis("dim", -1);
  supported_if(call.integer("n", 1) == 1, "only the first difference is supported");
  Exprs parts = {call.optional("prepend"), input_of(call), call.optional("append")};
  std::erase_if(parts, [](Expr part) { return !part; });
  const Expr x = concat(parts, axis);
  return x.slice(axis, 1, INT64_MAX)
      .binary(x.dtype() == DType::Bool ? BinaryKind::Xor : BinaryKind::Sub, x.slice(axis, 0, -1));
}

template <int axis>
Results flip_axis(Call& call) {
  return call.self().flip(axis);
}

/// Vectors become columns.
Results column_stack(Call& call) {
  Exprs parts = joined_parts(call);
  for (Expr& part : parts) part = part.rank() < 2 ? part.reshape({-1, 1}) : part;
  return concat(parts, 1);
}

constexpr SourceOperator operators[] = {
    {"aten.cat", cat},
    {"aten.channel_shuffle", channel_shuffle},
    {"aten.chunk", chunk, Memory::View},
    {"aten.col2im", col2im},
    {"aten.column_stack", column_stack},
    {"aten.concat", cat},
    {"aten.concatenate", cat},
    {"aten.constant_pad_nd", pad},
    {"aten.diff", diff},
    {"aten.flip", flip},
    {"aten.fliplr", flip_axis<1>},
    {"aten.flipud", flip_axis<0>},
    {"aten.hstack", stack_at_least<1>},
    {"aten.im2col", im2col},
    {"aten.max_unpool2d", max_unpool<2>},
    {"aten.max_unpool3d", max_unpool<3>},
    {"aten.pad", pad},
    {"aten.pixel_shuffle", pixel_shuffle},
    {"aten.pixel_unshuffle", pixel_unshuffle},
    {"aten.reflection_pad1d", pad_with<PadMode::Reflect>},
    {"aten.reflection_pad2d", pad_with<PadMode::Reflect>},
    {"aten.reflection_pad3d", pad_with<PadMode::Reflect>},
    {"aten.repeat", repeat},
    {"aten.repeat_interleave", repeat_interleave},
    {"aten.replication_pad1d", pad_with<PadMode::Edge>},
    {"aten.replication_pad2d", pad_with<PadMode::Edge>},
    {"aten.replication_pad3d", pad_with<PadMode::Edge>},
    {"aten.roll", roll},
    {"aten.rot90", rot90},
    {"aten.split", split, Memory::View},
    {"aten.split_with_sizes", split, Memory::View},
    {"aten.stack", stack_parts},
    {"aten.tensor_split", tensor_split, Memory::View},
    {"aten.tile", repeat},
    {"aten.unbind", unbind, Memory::View},
    {"aten.unfold", unfold, Memory::View},
    {"aten.unsafe_chunk", chunk, Memory::View},
    {"aten.unsafe_split", split, Memory::View},
    {"aten.vstack", stack_at_least<2>},
};

}  // namespace

Family movement_operators() { return operators; }

}  // namespace plumb::torch
