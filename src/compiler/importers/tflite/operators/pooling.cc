#include "compiler/importers/integer_math.h"
#include "compiler/importers/tflite/int16_layers.h"
#include "compiler/importers/tflite/operator_table.h"
#include "compiler/importers/tflite/operators/windows.h"
#include "compiler/importers/tflite/quantization.h"
#include "runtime/core/dtype.h"
#include "runtime/ops/quantized.h"
#include "runtime/ops/resize.h"

namespace plumb::tflite {
namespace {

enum PoolOption { StrideW = 1, StrideH, FilterWidth, FilterHeight, FusedActivation };

Pool pool_of(const TfliteNode& node, PoolKind kind) {
  const FlatTable& options = node.options();
  return {kind,
          {options.integer(FilterHeight), options.integer(FilterWidth)},
          window_of(node, {options.integer(StrideH), options.integer(StrideW)}, {1, 1}),
          Layout::ChannelsLast};
}

/// The sum of a window may be past what float32 holds, so it is that of a convolution with ones.
Expr int16_average(const TfliteNode& node, const Pool& pool) {
  const Expr x = node.input(0);
  const int64_t channels = node.dim(0, 3);
  if (channels == unknown_dim) unsupported("an int16 average needs a fixed number of channels");
  const auto window_sums = [&](Expr quantized, int64_t groups) {
    const Expr ones = x.constant(Tensor::scalar<int8_t>(1)).expand({groups, 1, pool.kernel[0], pool.kernel[1]});
    return exact_sums(quantized, 0, ones, {}, Conv{pool.window, groups, pool.layout});
  };
  const Expr sums = window_sums(x, channels);
  return rounded_quotient(sums, window_sums(x.constant(Tensor::scalar<int8_t>(1)).expand({1, x.shape(1, 3), 1}), 1));
}

Results average_pool(const TfliteNode& node) {
  const Pool pool = pool_of(node, PoolKind::Average);
  const Activation activation = activation_of(node, FusedActivation);
  if (!is_all_quantized(node, 1)) return activated(node.real(0).apply(pool), activation);
  if (!works_on_bytes(node, 1))
    return result_values(node, int16_average(node, pool) - node.result().zero_points[0], activation);
  const QuantizedResult result = quantized_result(node, activation);
  return node.input(0).apply(QuantizedAveragePool{pool, result.quantization, result});
}

Results max_pool(const TfliteNode& node) {
  const Pool pool = pool_of(node, PoolKind::Max);
  const Activation activation = activation_of(node, FusedActivation);
  if (!is_all_quantized(node, 1)) return activated(node.real(0).apply(pool), activation);
  if (!works_on_bytes(node, 1)) {
    // Every backend pools float32, which holds each quantised value.
    const Expr largest = node.input(0).cast(DType::Float32).apply(pool).cast(DType::Int32);
    return result_values(node, largest - node.result().zero_points[0], activation);
  }
  const Expr y = node.input(0).apply(pool);
  const QuantizedResult result = quantized_result(node, activation);
  return activation == Activation::None ? y : y.unary(UnaryKind::Clip, result.lowest(), result.highest());
}

Results l2_pool(const TfliteNode& node) {
  const Expr x = node.real(0);
  return activated((x * x).apply(pool_of(node, PoolKind::Average)).unary(UnaryKind::Sqrt),
                   activation_of(node, FusedActivation));
}

Results local_response_normalization(const TfliteNode& node) {
  enum { Radius, Bias, Alpha, Beta };
  const FlatTable& options = node.options();
  const int64_t radius = options.integer(Radius);
  Pool mean{.kind = PoolKind::Average, .kernel = {2 * radius + 1}, .window = Window::dense(1), .count_padding = true};
  mean.window.pads_begin = mean.window.pads_end = {radius};
  const Expr x = node.real(0);
  const Expr mean_square = (x * x).view({-1, 1, x.extent(-1)}).apply(mean).view({x.shape()});
  const double factor = options.real(Alpha) * static_cast<double>(mean.kernel[0]);
  return x * power(mean_square * factor + options.real(Bias), -options.real(Beta));
}

/// Signed values are interpolated at positions that have this many steps to a pixel.
constexpr int64_t pixel = 1 << 10;

/// The distance between two of those positions. Its rounding adds up along a row, to much more than one step.
Expr fixed_point_step(Expr from, Expr to, bool aligns) {
  const auto ratio = [](Expr a, Expr b) { return (a * pixel + b / 2) / maximum(b, 1); };
  return aligns ? where(to > 1, ratio(from - 1, to - 1), ratio(from, to)) : ratio(from, to);
}

Expr resize_in_fixed_point(Expr quantized, Expr size, ResizeCoordinates coordinates) {
  const DType sum_type = size_of(quantized.dtype()) == 1 ? DType::Int32 : DType::Int64;
  Expr x = quantized.cast(sum_type);
  for (const int64_t axis : {2, 1}) {
    const Expr to = size.slice(0, axis - 1, axis);
    const Expr last = quantized.extent(axis) - 1;
    const Expr step = fixed_point_step(last + 1, to, coordinates == ResizeCoordinates::AlignCorners);
    Expr at = to.iota() * step;
    if (coordinates == ResizeCoordinates::HalfPixel) at = maximum(at + step / 2 - pixel / 2, 0);
    const Expr share = (at % pixel).cast(sum_type).with_trailing_axes(3 - axis);
    x = x.gather(axis, minimum(at / pixel, last)) * (pixel - share) +
        x.gather(axis, minimum(at / pixel + 1, last)) * share;
  }
  return ((x + x.unary(UnaryKind::Sign) * (pixel * pixel / 2)) / (pixel * pixel)).cast(quantized.dtype());
}

/// The float32 distance between two outputs, in pixels of the input.
Expr pixel_step(Expr from, Expr to, bool aligns) {
  return aligns ? where(to > 1, (from - 1) / maximum(to - 1, 1), from) : from / to;
}

/// For uint8 values. Their rounding depends on that of each float32 step, so this follows TFLite's formula.
Expr resize_in_float(Expr quantized, Expr size, ResizeCoordinates coordinates) {
  struct Tap {
    Expr pixels;
    Expr weights;
  };
  const auto taps_along = [&](int64_t axis) {
    const Expr from = quantized.extent(axis).cast(DType::Float32);
    const Expr to = size.slice(0, axis - 1, axis).cast(DType::Float32);
    const Expr step = pixel_step(from, to, coordinates == ResizeCoordinates::AlignCorners);
    const Expr at = coordinates == ResizeCoordinates::HalfPixel ? (to.iota() + 0.5) * step - 0.5 : to.iota() * step;
    const Expr before = minimum(maximum(at.unary(UnaryKind::Floor), 0), from - 1);
    const Expr after = minimum(at.unary(UnaryKind::Ceil), from - 1);
    const Expr share = (at - before).with_trailing_axes(3 - axis);
    return std::array{Tap{before.cast(DType::Int64), 1 - share}, Tap{after.cast(DType::Int64), share}};
  };
  Exprs rows;
  for (const Tap& tap : taps_along(1))
    rows.push_back(quantized.cast(DType::Float32).gather(1, tap.pixels) * tap.weights);
  Expr sum;
  for (const Tap& tap : taps_along(2)) {
    for (const Expr row : rows) sum = plus(row.gather(2, tap.pixels) * tap.weights, sum);
  }
  return (sum + 0.5).cast(quantized.dtype());
}

/// For an enlargement of bytes by a small power of two, float32 is exact, and faster.
bool is_exact_in_float(Expr quantized, Expr size, bool aligns) {
  const std::optional<Ints> from = quantized.shape(1, 3).known_ints();
  const std::optional<Ints> to = size.known_ints();
  if (size_of(quantized.dtype()) != 1 || !from || !to || from->size() != 2 || to->size() != 2) return false;
  const auto doubles = [&](size_t i) {
    const int64_t before = (*from)[i] - (aligns ? 1 : 0);
    const int64_t after = (*to)[i] - (aligns ? 1 : 0);
    return before > 0 && after > 0 && after % before == 0 && 64 % (after / before) == 0;
  };
  return doubles(0) && doubles(1);
}

Results resize_bilinear(const TfliteNode& node) {
  enum { AlignCorners = 2, HalfPixelCenters };
  const Resize op{.mode = ResizeMode::Linear,
                  .coordinates = node.options().flag(AlignCorners)       ? ResizeCoordinates::AlignCorners
                                 : node.options().flag(HalfPixelCenters) ? ResizeCoordinates::HalfPixel
                                                                         : ResizeCoordinates::Asymmetric,
                  .axes = {1, 2}};
  const Exprs operands{{}, {}, node.indices(1).as_vector()};
  if (!is_integer(node.input(0).dtype())) return node.input(0).apply(op, operands);
  if (!is_exact_in_float(node.input(0), operands[2], node.options().flag(AlignCorners))) {
    const auto resize = is_unsigned(node.input(0).dtype()) ? resize_in_float : resize_in_fixed_point;
    return resize(node.input(0), operands[2], op.coordinates);
  }
  return round_half_away(node.input(0).cast(DType::Float32).apply(op, operands)).cast(node.result().dtype());
}

Results resize_nearest(const TfliteNode& node) {
  enum { AlignCorners, HalfPixelCenters };
  const bool aligns = node.options().flag(AlignCorners);
  const Expr size = node.indices(1).as_vector();
  Expr x = node.input(0);
  if (!aligns && (size % x.shape(1, 3)).known_ints() == Ints{0, 0}) {
    const Resize op{.coordinates = ResizeCoordinates::Asymmetric, .rounding = ResizeRounding::Floor, .axes = {1, 2}};
    return x.apply(op, {{}, {}, size});
  }
  // Which pixel wins at a border depends on float32 rounding, so this follows TFLite's formula step by step.
  for (const int64_t axis : {1, 2}) {
    const Expr from = x.extent(axis).cast(DType::Float32);
    const Expr to = size.slice(0, axis - 1, axis).cast(DType::Float32);
    const Expr scale = pixel_step(from, to, aligns);
    const Expr positions = (to.iota() + (node.options().flag(HalfPixelCenters) ? 0.5 : 0)) * scale;
    x = x.gather(axis, minimum(aligns ? round_half_away(positions) : positions, from - 1).cast(DType::Int64));
  }
  return x;
}

constexpr SourceOperator operators[] = {
    {"AVERAGE_POOL_2D", average_pool},
    {"L2_POOL_2D", l2_pool},
    {"LOCAL_RESPONSE_NORMALIZATION", local_response_normalization},
    {"MAX_POOL_2D", max_pool},
    {"RESIZE_BILINEAR", resize_bilinear},
    {"RESIZE_NEAREST_NEIGHBOR", resize_nearest},
};

}  // namespace

Family pooling_operators() { return operators; }

}  // namespace plumb::tflite
