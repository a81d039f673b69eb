#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/generic/map.h"
#include "runtime/ops/grid_sampler.h"
#include "runtime/ops/window_rules.h"

namespace plumb::cpu {
namespace {

/// With channels last, each grid point is one blend of whole pixels.
struct GridSampleJob {
  const GridSample* op;
  View image;
  View grid;  ///< [images, lines, points, coordinates] of float32 or float64.
  Ref out;
  int tasks;

  /// A bilinear sample in float32, for as long as the points keep off the edges. Returns how many it took.
  int64_t blend_inside(const Kernels& kernels, const float* pixels, const float* point, int64_t count,
                       float* to) const {
    const int64_t channels = image.shape[3];
    const int64_t line = image.shape[2] * channels;
    const int64_t point_step = grid.strides[2];
    const int64_t coordinate_step = grid.strides[3];
    // Rounded as `GridSampler` does.
    const float shift = op->align_corners ? 0 : 1;
    const auto width = static_cast<float>(image.shape[2]);
    const auto height = static_cast<float>(image.shape[1]);
    const auto locate = [shift](float unit, float size) { return ((unit + 1) * (size - 1 + shift) - shift) / 2; };
    for (int64_t i = 0; i < count; ++i, point += point_step, to += channels) {
      const float x = locate(point[0], width);
      const float y = locate(point[coordinate_step], height);
      if (!(x >= 0 && y >= 0 && x < width - 1 && y < height - 1)) return i;
      const auto column = static_cast<int32_t>(x);
      const auto row = static_cast<int32_t>(y);
      const float right = x - static_cast<float>(column);
      const float lower = y - static_cast<float>(row);
      const float* corner = pixels + row * line + column * channels;
      if (channels > 4) {
        const float* corners[] = {corner, corner + channels, corner + line, corner + line + channels};
        const float weights[] = {(1 - lower) * (1 - right), (1 - lower) * right, lower * (1 - right), lower * right};
        kernels.blend(corners, weights, 4, to, channels);
        continue;
      }
      const auto along = [&](const float* at) { return at[0] * (1 - right) + at[channels] * right; };
      for (int64_t c = 0; c < channels; ++c) to[c] = along(corner + c) * (1 - lower) + along(corner + c + line) * lower;
    }
    return count;
  }

  void blend_anywhere(const RunContext& context, GridSampler& sampler, const float* x, int64_t point, float* y) const {
    std::array<double, 3> coordinates{};
    for (int64_t i = 0; i < grid.columns(); ++i, point += grid.strides[3]) {
      coordinates[i] =
          grid.dtype == DType::Float64 ? *context.at<double>(grid.start, point) : *context.at(grid.start, point);
    }
    std::array<const float*, GridSampler::most_taps> pixels;
    std::array<float, GridSampler::most_taps> weights;
    int count = 0;
    for (const WeightedPixel& tap : sampler.taps(coordinates.data())) {
      pixels[count] = x + tap.pixel * image.columns();
      weights[count++] = static_cast<float>(tap.weight);
    }
    if (count == 0) {
      std::fill_n(y, image.columns(), 0.0F);
    } else {
      context.kernels.blend(pixels.data(), weights.data(), count, y, image.columns());
    }
  }

  void operator()(const RunContext& context) const {
    const std::span<const int64_t> extents = std::span(image.shape).subspan(1, image.rank() - 2);
    const int64_t channels = image.columns();
    const int64_t image_size = image.size() / image.shape[0];
    const int64_t lines = grid.shape[1];
    const int64_t length = grid.shape[2];
    constexpr int64_t most_exact = 1 << 24;
    const bool is_bilinear = op->mode == ResizeMode::Linear && extents.size() == 2 && grid.dtype == DType::Float32 &&
                             std::max(extents[0], extents[1]) <= most_exact;
    context.parallel_spans(grid.rows(), tasks, [&](Span part, float*) {
      GridSampler sampler(*op, extents, grid.dtype);
      for (int64_t line = part.first / length; line * length < part.end; ++line) {
        const float* x = context.at(image.start) + line / lines * image_size;
        float* y = context.at(out) + line * length * channels;
        const int64_t start = line / lines * grid.strides[0] + line % lines * grid.strides[1];
        const auto point = [&](int64_t i) { return start + i * grid.strides[2]; };
        const int64_t end = std::min(length, part.end - line * length);
        for (int64_t i = std::max<int64_t>(part.first - line * length, 0); i < end; ++i) {
          if (is_bilinear)
            i += blend_inside(context.kernels, x, context.at(grid.start, point(i)), end - i, y + i * channels);
          if (i < end) blend_anywhere(context, sampler, x, point(i), y + i * channels);
        }
      }
    });
  }
};

/// The grid as `GridSampleJob` reads it, where it lies if that can be.
View lines_of_points(Lowering& plan, const View& grid) {
  const int64_t length = grid.shape[grid.rank() - 2];
  const Shape shape = {grid.shape[0], grid.rows() / grid.shape[0] / length, length, grid.columns()};
  const DType dtype = grid.dtype == DType::Float64 ? grid.dtype : DType::Float32;
  const std::optional<View> same = grid.reshaped(shape);
  return same && dtype == grid.dtype ? *same : *dense_as(plan, grid, dtype).reshaped(shape);
}

}  // namespace

bool lower_grid_sample(Lowering& plan, const Node& node) {
  const auto* op = node.op.as<GridSample>();
  if (!plan.computes_in_float32(node)) return false;
  const View grid = plan.view(node.inputs[1]);
  const Ints order = layout_permutation(grid.rank(), Layout::ChannelsFirst, Layout::ChannelsLast);
  const View image = plan.fitted(plan.view(node.inputs[0]).permuted(order), Fit::Dense);
  const View out = plan.result(node.outputs[0], Fit::Dense, order);
  constexpr int64_t cycles_per_point = 100;
  plan.describe("grid_sample");
  plan.emit(GridSampleJob{op, image, lines_of_points(plan, grid), out.start,
                          plan.threads_for(static_cast<double>(out.rows() * cycles_per_point + out.size()))});
  return true;
}

}  // namespace plumb::cpu
