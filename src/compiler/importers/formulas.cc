#include "compiler/importers/formulas.h"

#include <cmath>
#include <limits>
#include <numbers>
#include <set>

#include "compiler/importers/subgraph.h"
#include "runtime/ops/block_matmul.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/sampling.h"

namespace plumb {
namespace {

/// Which pixels of one axis fall into each bin of each box: bool [boxes, bins, pixels].
Expr bin_members(Expr first, Expr last, int64_t bins, Expr extent) {
  const Expr bin_size = (maximum(last - first + 1, 1) / bins).unsqueeze({1, 2});
  const Expr origin = first.unsqueeze({1, 2});
  const Expr bin = first.ints({bins}).iota().cast(first.dtype()).unsqueeze({1});
  const Expr pixel = extent.iota().cast(first.dtype());
  return (pixel >= (bin * bin_size).unary(UnaryKind::Floor) + origin) &
         (pixel < ((bin + 1) * bin_size).unary(UnaryKind::Ceil) + origin);
}

/// Whether a division that leaves `rest` has rounded up, by rounding toward zero.
Expr was_rounded_up(Expr rest, Expr divisor) { return ((rest < 0) & (divisor > 0)) | ((rest > 0) & (divisor < 0)); }

}  // namespace

// The reciprocal tells -0 from 0.
Expr has_minus_sign(Expr x) { return (x < 0) | (1 / x < 0); }

Expr floor_quotient(Expr a, Expr b) {
  const Expr quotient = a / b;
  const Expr rest = a.binary(BinaryKind::FMod, b);
  const Expr excess = was_rounded_up(rest, b).cast(a.dtype());
  if (!is_float(a.dtype())) return quotient - excess;
  const Expr near = (a - rest) / b - excess;
  const Expr below = near.unary(UnaryKind::Floor);
  const Expr whole = below + (near - below > 0.5).cast(a.dtype());
  return where(equal(b, 0), quotient, where(equal(whole, 0), quotient * 0, whole));
}

Expr floor_remainder(Expr a, Expr b) {
  if (!is_float(a.dtype())) return a % b;
  const Expr rest = a.binary(BinaryKind::FMod, b);
  return where(was_rounded_up(rest, b), rest + b, rest);
}

Expr distinct_axes(Expr axes, Expr x) {
  const std::optional<Ints> listed = axes ? axes.known_ints() : std::nullopt;
  if (!listed) return axes;
  Ints distinct;
  std::set<int64_t> seen;
  for (const int64_t axis : *listed) {
    if (seen.insert(axis < 0 && x.rank() > 0 ? axis + x.rank() : axis).second) distinct.push_back(axis);
  }
  return distinct.size() == listed->size() ? axes : axes.ints(distinct);
}

Expr angle_of(Expr y, Expr x) {
  const auto is_infinite = [](Expr value) { return equal(value.unary(UnaryKind::Abs), HUGE_VAL); };
  // Two zeros and two infinities have no quotient.
  const Expr diagonal = y.unary(UnaryKind::Sign) * x.unary(UnaryKind::Sign);
  const Expr slope = where(equal(y, 0) & equal(x, 0), y, where(is_infinite(y) & is_infinite(x), diagonal, y / x));
  const Expr angle = slope.unary(UnaryKind::Atan);
  const Expr turn = where(has_minus_sign(y), y.number(-std::numbers::pi), y.number(std::numbers::pi));
  return where(has_minus_sign(x), angle + turn, angle);
}

Expr cosine_window(Expr size, bool periodic, std::initializer_list<double> terms) {
  const Expr period = (periodic ? size : size - 1).cast(DType::Float64);
  const Expr angles = size.iota().cast(DType::Float64) * (2 * std::numbers::pi) / period;
  Expr sum;
  int harmonic = 0;
  for (const double term : terms) sum = plus((angles * harmonic++).unary(UnaryKind::Cos) * term, sum);
  return sum;
}

Expr affine_grid(Expr theta, Expr image, int64_t rank, bool align_corners) {
  Exprs coordinates;
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    const Expr extent = image.at(0, axis).cast(theta.dtype());
    const Expr doubled = image.at(0, axis).iota().cast(theta.dtype()) * 2;
    const Expr line = (align_corners ? doubled / maximum(extent - 1, 1) : (doubled + 1) / extent) - 1;
    coordinates.push_back(line.with_trailing_axes(rank - 1 - axis).expand({image}));
  }
  coordinates.push_back(theta.number(1).expand({image}));
  const Expr points = stack(coordinates, -1).view({product(image), rank + 1});
  return matmul(points, theta.transpose({0, 2, 1})).view({theta.extent(0), image, rank});
}

Expr max_roi_pool(Expr x, Expr rois, const Ints& bins, double spatial_scale) {
  constexpr double nothing = -std::numeric_limits<double>::infinity();
  const Expr corners = rois * spatial_scale;
  const Expr rounded = corners.unary(UnaryKind::Sign) * (corners.unary(UnaryKind::Abs) + 0.5).unary(UnaryKind::Floor);
  const Expr rows = bin_members(rounded.at(1, 2), rounded.at(1, 4), bins[0], x.extent(2));
  const Expr columns = bin_members(rounded.at(1, 1), rounded.at(1, 3), bins[1], x.extent(3));

  // One box at a time, since the masked image is as large as the image for every bin.
  const auto pool_box = [&](Subgraph& body, const Exprs& in) {
    const Expr image = body.capture(x).gather(0, body.capture(rois).gather(0, in[0]).at(0, 0).cast(DType::Int64));
    const Expr strips = where(body.capture(columns).gather(0, in[0]), image.unsqueeze({2}), image.number(nothing))
                            .reduce(ReduceKind::Max, {3}, false);
    const Expr pooled =
        where(body.capture(rows).gather(0, in[0]).unsqueeze({2}), strips.unsqueeze({1}), image.number(nothing))
            .reduce(ReduceKind::Max, {2}, false);
    return Exprs{in[1], where(equal(pooled, nothing), pooled.number(0), pooled)};
  };
  return build_loop(x.builder(), rois.extent(0), {}, {}, pool_box)[0].view(
      {rois.extent(0), x.extent(1), bins[0], bins[1]});
}

Expr tap_positions(const Window& window, int axis, Expr taps, Expr windows) {
  const int rank = window.spatial_rank();
  return (taps.iota() * window.dilations[axis]).with_trailing_axes(2 * rank - 1 - axis) +
         (windows.iota() * window.strides[axis]).with_trailing_axes(rank - 1 - axis);
}

Expr deformable_conv(Expr x, Expr filter, Expr offsets, Expr mask, const Conv& conv, int64_t offset_groups) {
  const int rank = conv.window.spatial_rank();
  const Expr batch = x.extent(0);
  const Expr taps = product(filter.shape(2));
  const Expr windows = product(offsets.shape(2));
  const Expr images = batch * offset_groups;

  // A grid runs from -1 to 1 across the image, and gives the innermost axis first.
  const Expr shifts = offsets.widened().view({images, filter.shape(2), rank, offsets.shape(2)});
  Exprs coordinates;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const Expr extent = x.extent(axis + 2).cast(shifts.dtype());
    const Expr regular = tap_positions(conv.window, axis, filter.extent(axis + 2), offsets.extent(axis + 2)) -
                         conv.window.pads_begin[axis];
    const Expr centers = ((regular * 2 + 1).cast(shifts.dtype()) - extent) / extent;
    coordinates.push_back((shifts.at(rank + 1, axis) * (2 / extent) + centers).view({images, taps, windows}));
  }
  Expr grid = stack(coordinates, 1).transpose({0, 3, 2, 1});
  if (rank != 2) grid = grid.view({images, x.ints(Ints(rank - 1, 1)), windows * taps, rank});
  const Expr samples = x.widened()
                           .view({images, x.extent(1) / offset_groups, x.shape(2)})
                           .apply(GridSample{}, {grid})
                           .cast(x.dtype())
                           .view({batch, offset_groups, x.extent(1) / offset_groups, windows, taps});
  const Expr weighed =
      mask ? samples * mask.view({batch, offset_groups, 1, taps, windows}).transpose({0, 1, 2, 4, 3}) : samples;
  const Expr depth = taps * filter.extent(1);
  const Expr rows = weighed.view({batch, conv.groups, filter.extent(1), windows, taps})
                        .transpose({0, 1, 3, 4, 2})
                        .view({batch, conv.groups, windows, depth});
  const Expr outputs = filter.extent(0) / conv.groups;
  const Expr columns = filter.view({conv.groups, outputs, filter.extent(1), taps}).transpose({0, 3, 2, 1});
  return matmul(rows, columns.view({conv.groups, depth, outputs}))
      .transpose({0, 1, 3, 2})
      .view({batch, filter.extent(0), offsets.shape(2)});
}

Expr dequantize(const Dequantize& op, Expr x, Expr scale, Expr zero_point) {
  Builder& builder = x.builder();
  return {builder, builder.graph().add_node(op, {x.id(), scale.id(), zero_point.id()}, builder.origin()).front()};
}

Expr block_product(Expr x, BlockWeights weights, Expr bias, bool may_round) {
  const bool rounds = may_round && weights.block % BlockMatMul::block == 0 && weights.codes.is_constant() &&
                      weights.codes.dim(1) % BlockMatMul::block == 0 && weights.scales.is_constant() &&
                      (!weights.zero_points || weights.zero_points.is_constant());
  const DType dtype = rounds ? DType::Float32 : x.dtype();
  weights.scales = weights.scales.cast(dtype);
  const Exprs operands{weights.real().transpose({1, 0}), bias ? bias.as_vector().cast(dtype) : bias};
  return x.cast(dtype).apply(rounds ? Op(BlockMatMul{}) : Op(MatMul{}), operands).cast(x.dtype());
}

}  // namespace plumb
