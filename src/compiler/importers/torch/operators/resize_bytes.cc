#include "compiler/importers/torch/operators/resize_bytes.h"

namespace plumb::torch {
namespace {

/// float64 [outputs, taps]. A pixel past the end has the weight 0.
struct Taps {
  Expr pixels;
  Expr weights;
  Expr largest_weight;
};

int reach_of(const Resize& op) { return op.mode == ResizeMode::Linear ? 1 : 2; }
Expr floored(Expr x) { return x.unary(UnaryKind::Floor); }
Expr largest(Expr x) { return x.reduce(ReduceKind::Max, {0, 1}, false); }

Expr filter_weights(const Resize& op, Expr distance) {
  const Expr x = distance.unary(UnaryKind::Abs);
  if (op.mode == ResizeMode::Linear) return maximum(1 - x, 0);
  const double a = op.cubic_coefficient;
  const Expr outer = ((a * x - 5 * a) * x + 8 * a) * x - 4 * a;
  return where(x < 1, ((a + 2) * x - (a + 3)) * x * x + 1, where(x < 2, outer, x.number(0)));
}

/// The filter is as wide as `step` asks, and is normalised over the pixels that it finds.
Taps antialiased_taps(const Resize& op, Expr outputs, Expr step, Expr extent) {
  const Expr width = maximum(step, 1);
  const Expr reach = width * reach_of(op);
  const Expr center = step * (outputs + 0.5);
  const Expr count = (reach.unary(UnaryKind::Ceil) * 2 + 1).cast(DType::Int64);
  const Expr pixels = maximum(floored(center - reach + 0.5), 0) + count.iota().cast(DType::Float64);
  const Expr inside = pixels < minimum(floored(center + reach + 0.5), extent);
  const Expr found = where(inside, filter_weights(op, (pixels - center + 0.5) * (1 / width)), step.number(0));
  const Expr weights = found / found.reduce(ReduceKind::Sum, {1});
  return {pixels, weights, largest(weights)};
}

/// The taps outside the image add their weights to that of the pixel at its edge.
Taps plain_taps(const Resize& op, Expr outputs, Expr step, Expr extent) {
  Expr at = op.coordinates == ResizeCoordinates::AlignCorners ? step * outputs : step * (outputs + 0.5) - 0.5;
  if (op.mode == ResizeMode::Linear) at = maximum(at, 0);
  const Expr before = minimum(floored(at.cast(DType::Float32)).cast(DType::Float64), extent - 1);
  const Expr offsets = at.number(2 * reach_of(op)).iota();
  const Expr first = before + (1 - reach_of(op));
  const Expr own = filter_weights(op, offsets + (1 - reach_of(op)) - (at - before).unary(UnaryKind::Clip, 0, 1));
  const Expr pixels = maximum(first, 0) + offsets;
  const Expr meets = equal(minimum(maximum(first + offsets, 0), extent - 1).unsqueeze({1}), pixels.unsqueeze({2}));
  const Expr weights = (meets.cast(DType::Float64) * own.unsqueeze({1})).reduce(ReduceKind::Sum, {2}, false);
  return {pixels, weights, maximum(largest(weights), largest(own))};
}

}  // namespace

Expr resize_bytes(Expr x, const Resize& op, int64_t axis, Expr size, double factor) {
  const Expr from = x.extent(axis).as_scalar().cast(DType::Float64);
  const Expr to = size.as_scalar().cast(DType::Float64);
  if (equal(from, to).known_scalar() == 1) return x;
  Expr step = factor > 0 ? where(equal(from, to), from.number(1), from.number(1 / factor)) : from / to;
  if (op.coordinates == ResizeCoordinates::AlignCorners) step = (from - 1) / maximum(to - 1, 1);
  const Expr outputs = size.iota().cast(DType::Float64).unsqueeze({1});
  const Taps taps = (op.antialias ? antialiased_taps : plain_taps)(op, outputs, step, from);

  // As many fractional bits as keep the largest weight within int16.
  constexpr int most_bits = 22;
  const Expr units = power(2, from.number(most_bits).iota() + 1);
  const Expr bits = (taps.largest_weight * units + 0.5 < 32768).cast(DType::Int32).reduce(ReduceKind::Sum, {0}, false);
  const Expr fine = taps.weights * (1 << bits).cast(DType::Float64);
  const Expr weights = (fine + fine.unary(UnaryKind::Sign) * 0.5).cast(DType::Int32);

  const Expr taken = x.gather(axis, minimum(taps.pixels, from - 1).cast(DType::Int64)).cast(DType::Int32);
  const Expr sums =
      (taken * weights.with_trailing_axes(x.rank() - 1 - axis)).reduce(ReduceKind::Sum, {axis + 1}, false);
  return ((sums + (1 << (bits - 1))) >> bits).unary(UnaryKind::Clip, 0, 255).cast(DType::UInt8);
}

}  // namespace plumb::torch
