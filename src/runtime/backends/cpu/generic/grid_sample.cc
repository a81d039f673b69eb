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
  View grid;
  DType grid_type;
  Ref out;
  int tasks;

  /// With few channels the search for taps is most of the work, so the usual case has a short way. False near an edge.
  bool blend_inside(const float* pixels, const double* point, float* to) const {
    const auto locate = [&](double unit, int64_t extent) {
      const float shifted = static_cast<float>(unit) + 1;
      const auto size = static_cast<float>(extent);
      return op->align_corners ? shifted / 2 * (size - 1) : (shifted * size - 1) / 2;
    };
    const int64_t height = image.shape[1];
    const int64_t width = image.shape[2];
    const int64_t channels = image.shape[3];
    const float x = locate(point[0], width);
    const float y = locate(point[1], height);
    if (!(x >= 0 && y >= 0 && x < static_cast<double>(width - 1) && y < static_cast<double>(height - 1))) return false;
    const auto column = static_cast<int64_t>(x);
    const auto row = static_cast<int64_t>(y);
    const float right = x - static_cast<float>(column);
    const float lower = y - static_cast<float>(row);
    const auto along = [&](const float* at) { return at[0] * (1 - right) + at[channels] * right; };
    for (const float *at = pixels + (row * width + column) * channels, *end = at + channels; at < end; ++at)
      *to++ = along(at) * (1 - lower) + along(at + width * channels) * lower;
    return true;
  }

  void operator()(const RunContext& context) const {
    const std::span<const int64_t> extents = std::span(image.shape).subspan(1, image.rank() - 2);
    const int64_t channels = image.columns();
    const int64_t points = grid.rows();
    const int64_t points_per_image = points / grid.shape[0];
    const int64_t image_size = image.size() / image.shape[0];
    const bool is_bilinear =
        op->mode == ResizeMode::Linear && extents.size() == 2 && grid_type != DType::Float64 && channels <= 4;
    context.parallel_spans(points, tasks, [&](Span part, float*) {
      GridSampler sampler(*op, extents, grid_type);
      std::array<const float*, GridSampler::most_taps> pixels{};
      std::array<float, GridSampler::most_taps> weights{};
      for (int64_t point = part.first; point < part.end; ++point) {
        const float* x = context.at(image.start) + point / points_per_image * image_size;
        float* y = context.at(out) + point * channels;
        if (is_bilinear && blend_inside(x, context.at<double>(grid.start) + 2 * point, y)) continue;
        int count = 0;
        for (const WeightedPixel& tap : sampler.taps(context.at<double>(grid.start) + point * grid.columns())) {
          pixels[count] = x + tap.pixel * channels;
          weights[count++] = static_cast<float>(tap.weight);
        }
        if (count == 0) {
          std::fill_n(y, channels, 0.0F);
        } else {
          context.kernels.blend(pixels.data(), weights.data(), count, y, channels);
        }
      }
    });
  }
};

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
  plan.emit(GridSampleJob{op, image, dense_as(plan, grid, DType::Float64), grid.dtype, out.start,
                          plan.threads_for(static_cast<double>(out.rows() * cycles_per_point + out.size()))});
  return true;
}

}  // namespace plumb::cpu
