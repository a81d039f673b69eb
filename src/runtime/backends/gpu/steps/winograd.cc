#include "runtime/backends/gpu/steps/winograd.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/backends/gpu/steps/walk.h"
#include "runtime/core/convert.h"

namespace plumb::gpu {
namespace {

constexpr int64_t taps = 9;
constexpr int64_t points = 16;
/// With fewer, the transforms take longer than the products save.
constexpr int64_t fewest_channels = 64;
/// A transformed weight is up to 2.25 times as large, and must fit a half.
constexpr float largest_weight = 16384;

int64_t tiles_of(const Images& images) {
  return images.y.shape[0] * ceil_div(images.down.output, 2) * ceil_div(images.across.output, 2);
}

bool pays(const Lowering& plan, const Images& images) {
  const auto suits = [](const WindowAxis& axis) { return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1; };
  const int64_t inputs = images.x.columns();
  const int64_t outputs = images.y.columns();
  if (!suits(images.down) || !suits(images.across) || std::min(inputs, outputs) < fewest_channels ||
      !is_float(images.x.dtype) || !is_in_quads(images.x) || !is_in_quads(images.y)) {
    return false;
  }
  // Matrix units leave no product worth saving.
  if (images.x.dtype == DType::Float16 && multiplies_matrices(plan.device())) return false;
  const int64_t largest = points * std::max({tiles_of(images), inputs}) * std::max(inputs, outputs);
  const int64_t saved = (taps * images.y.rows() - points * tiles_of(images)) * inputs * outputs;
  // What three more dispatches cost.
  const int64_t worthwhile = int64_t{1} << (plan.device().kind == DeviceKind::Discrete ? 26 : 21);
  return saved >= worthwhile && largest * sizeof(float) <= plan.largest_block() / 2;
}

/// The transforms would cost an output whose weights have one sign the sign of its sum, and one with a tap of zeros its
/// independence from what that masks.
bool output_suits(std::span<const float> weights) {
  std::array<bool, taps> is_used{};
  float low = 0;
  float high = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!(std::abs(weights[i]) <= largest_weight)) return false;
    is_used[i % taps] = is_used[i % taps] || weights[i] != 0;
    low = std::min(low, weights[i]);
    high = std::max(high, weights[i]);
  }
  return low == high || (low < 0 && high > 0 && std::ranges::count(is_used, true) == taps);
}

bool filter_suits(const Constant& filter) {
  const auto survey = [&] {
    const Tensor weights = convert(filter.tensor(), DType::Float32);
    const int64_t size = weights.size() / weights.dim(0);
    bool suits = true;
    for (int64_t first = 0; suits && first < weights.size(); first += size)
      suits = output_suits(weights.values<float>().subspan(first, size));
    return Tensor::scalar(suits ? 1 : 0);
  };
  return filter.derived("suits F(2x2, 3x3)", survey).values<int32_t>()[0] != 0;
}

std::array<float, 4> at_points(float first, float middle, float last) {
  return {first, (first + middle + last) / 2, (first - middle + last) / 2, last};
}

/// [point, input, output]
Tensor transformed(const Tensor& filter) {
  const int64_t outputs = filter.dim(0);
  const int64_t inputs = filter.dim(1);
  Tensor result = Tensor::uninitialized(DType::Float32, {points, inputs, outputs});
  const std::span<const float> from = filter.values<float>();
  const std::span<float> to = result.values<float>();
  for (int64_t pair = 0; pair < inputs * outputs; ++pair) {
    const float* g = &from[(pair % outputs * inputs + pair / outputs) * taps];
    const std::array rows = {at_points(g[0], g[1], g[2]), at_points(g[3], g[4], g[5]), at_points(g[6], g[7], g[8])};
    for (int64_t x = 0; x < 4; ++x) {
      const std::array column = at_points(rows[0][x], rows[1][x], rows[2][x]);
      for (int64_t y = 0; y < 4; ++y) to[(4 * y + x) * inputs * outputs + pair] = column[y];
    }
  }
  return result;
}

void emit_input_transform(Lowering& plan, const Images& images, const View& tiles) {
  WindowParameters p = parameters_of(images, 1, {});
  p.rows = narrow(tiles.shape[1]);
  for (Axis* axis : {&p.down, &p.across}) {
    axis->outputs = (axis->outputs + 1) / 2;
    axis->stride = 2;
  }
  plan.dispatch({.code = &winograd_code, .operation = WINOGRAD_INPUT, .flags = A_IN_QUADS | Y_IN_QUADS}, p,
                {tiles.size() / points, 12 * 4 * work_per_access}, {{A, images.x, p.a_start}, {Y, tiles, p.y_start}});
}

}  // namespace

bool emit_winograd(Lowering& plan, const Node& node, const Images& images, const View& filter) {
  const Constant* weights = plan.graph().constant(node.inputs[1]);
  if (weights == nullptr || !pays(plan, images) || !filter_suits(*weights)) return false;
  plan.describe("winograd");
  const int64_t inputs = images.x.columns();
  const int64_t outputs = images.y.columns();
  // A model's own halves promise sums in float32.
  const DType type = plan.is_float32(node.outputs[0]) ? filter.dtype : DType::Float32;
  const View factors = plan.derived("winograd", {node.inputs[1]}, type, {points, inputs, outputs}, [&] {
    return convert(transformed(convert(weights->tensor(), DType::Float32)), type);
  });
  const View tiles = plan.temporary(type, {points, tiles_of(images), inputs});
  Images sums = images;
  sums.x = plan.temporary(type, {points, tiles_of(images), outputs});
  emit_input_transform(plan, images, tiles);
  emit_matmul(plan, tiles, {factors}, sums.x);

  WindowParameters p = parameters_of(images, 1, filter);
  Variant variant{.code = &winograd_code,
                  .operation = WINOGRAD_OUTPUT,
                  .activation = images.epilogue.activation.kind,
                  .flags = flags_of(images, p) | (node.input(2) != no_value ? HAS_BIAS : 0)};
  const int64_t threads = images.y.size() / 4;
  const int image_size = std::exchange(p.a_image, narrow(sums.x.strides[0]));
  emit_window(plan, variant, p, {threads, (taps + 2) * 4 * work_per_access}, sums, filter, images.epilogue.residual);
  p.a_image = image_size;
  variant.operation = WINOGRAD_REPAIR;
  emit_window(plan, variant, p, {threads, 4 * taps * inputs}, images, filter, images.epilogue.residual);
  return true;
}

}  // namespace plumb::gpu
