#include "runtime/ops/sampling.h"

#include <algorithm>
#include <array>

#include "runtime/ops/compute_types.h"
#include "runtime/ops/grid_sampler.h"
#include "runtime/ops/roi_axis.h"
#include "runtime/ops/shape_rules.h"

namespace plumb {
namespace {

constexpr int64_t most_samples_per_bin = 1 << 10;

/// For each bin, its samples that touch the image.
std::vector<std::vector<RoiAxis::Sample>> list_samples(const RoiAxis& axis, int64_t bins) {
  std::vector<std::vector<RoiAxis::Sample>> samples(bins);
  for (int64_t bin = 0; bin < bins; ++bin) {
    for (int64_t i = 0; i < axis.samples_per_bin(); ++i) {
      if (const std::optional<RoiAxis::Sample> sample = axis.sample(bin, i)) samples[bin].push_back(*sample);
    }
  }
  return samples;
}

/// ONNX takes the maximum over the weighted corners of the samples, not over their sums.
double pool_bin(const double* plane, int64_t width, std::span<const RoiAxis::Sample> rows,
                std::span<const RoiAxis::Sample> columns, int64_t samples, bool maximum) {
  if (samples == 0) return 0;
  double result = maximum && std::ssize(rows) * std::ssize(columns) == samples ? -HUGE_VAL : 0;
  for (const RoiAxis::Sample& row : rows) {
    for (const RoiAxis::Sample& column : columns) {
      for (size_t corner = 0; corner < 4; ++corner) {
        const WeightedPixel& y = row[corner / 2];
        const WeightedPixel& x = column[corner % 2];
        const double value = y.weight * x.weight * plane[y.pixel * width + x.pixel];
        result = maximum ? max_or_nan(result, value) : result + value;
      }
    }
  }
  return maximum ? result : result / static_cast<double>(samples);
}

}  // namespace

std::span<const std::string_view> enum_names(GridPadding) {
  static constexpr auto names = std::to_array<std::string_view>({"zeros", "border", "reflection"});
  return names;
}

void GridSample::fields(FieldVisitor& visit) {
  visit("mode", mode);
  visit("padding", padding);
  visit("align_corners", align_corners);
}

Types GridSample::infer(const Operands& in) const {
  expect_inputs(in, 2, 2);
  expect_float(in, 0);
  expect_float(in, 1);
  const int rank = std::max(in[0].rank(), in[1].rank());
  if (rank < 0) return one_output(in[0].dtype, std::nullopt);
  require(3 <= rank && rank <= 5, "a grid must have 1 to 3 spatial axes, but the inputs are {} and {}", in[0], in[1]);
  Shape shape = shape_of_rank(in, 0, rank);
  const Shape grid = shape_of_rank(in, 1, rank);
  shape[0] = same_extent(shape[0], grid[0], "the batch sizes of the input and the grid");
  same_extent(grid.back(), rank - 2, "the numbers of grid coordinates and of spatial axes");
  std::copy(grid.begin() + 1, grid.end() - 1, shape.begin() + 2);
  return one_output(in[0].dtype, std::move(shape));
}

void GridSample::reference(const Inputs& in, Outputs out) const {
  const Shape& shape = in[0].shape();
  const int64_t channels = shape[1];
  const int64_t pixels = extent_product(shape, 2, shape.size());
  const int64_t points = extent_product(out[0].shape(), 2, shape.size());
  const int64_t coordinates = in[1].dim(-1);
  const ComputeValues<double> x(in[0]);
  const ComputeValues<double> grid(in[1]);
  ComputeBuffer<double> y(out[0].shape());
  GridSampler sampler(*this, std::span(shape).subspan(2), in[1].dtype());
  for (int64_t n = 0; n < shape[0]; ++n) {
    for (int64_t point = 0; point < points; ++point) {
      const std::span<const WeightedPixel> taps = sampler.taps(grid.data() + (n * points + point) * coordinates);
      for (int64_t plane = n * channels; plane < (n + 1) * channels; ++plane) {
        double sum = 0;
        for (const WeightedPixel& tap : taps) sum += tap.weight * x[plane * pixels + tap.pixel];
        y[plane * points + point] = sum;
      }
    }
  }
  store_result(y.tensor(), out[0]);
}

void RoiAlign::fields(FieldVisitor& visit) {
  visit("height", height);
  visit("width", width);
  visit("sampling_ratio", sampling_ratio);
  visit("spatial_scale", spatial_scale);
  visit("maximum", maximum);
  visit("half_pixel", half_pixel);
}

Types RoiAlign::infer(const Operands& in) const {
  expect_inputs(in, 3, 3);
  expect_float(in, 0);
  expect_indices(in, 2);
  require(std::min(height, width) >= 1 && std::max(height, width) <= RoiAxis::most_samples,
          "the output size {} x {} is out of range", height, width);
  require(0 <= sampling_ratio && sampling_ratio <= most_samples_per_bin,
          "the sampling ratio must lie between 0 and {}, but is {}", most_samples_per_bin, sampling_ratio);
  const int64_t channels = shape_of_rank(in, 0, 4)[1];
  expect_type(in, 1, in[0].dtype, {unknown_dim, 4});
  const int64_t boxes = same_extent(in[1].dim(0), shape_of_rank(in, 2, 1)[0], "the numbers of boxes and batch indices");
  return one_output(in[0].dtype, Shape{boxes, channels, height, width});
}

void RoiAlign::reference(const Inputs& in, Outputs out) const {
  const Shape& shape = in[0].shape();
  const ComputeValues<double> x(in[0]);
  const ComputeValues<float> boxes(in[1]);
  ComputeBuffer<double> y(out[0].shape());
  double* next = y.data();
  const float* box = boxes.data();
  for (const int64_t image : to_ints(in[2])) {
    expect_batch_index(image, shape[0]);
    const RoiAxis down(*this, box[1], box[3], height, shape[2]);
    const RoiAxis across(*this, box[0], box[2], width, shape[3]);
    const int64_t samples = down.samples_per_bin() * across.samples_per_bin();
    const auto rows = list_samples(down, height);
    const auto columns = list_samples(across, width);
    for (int64_t channel = 0; channel < shape[1]; ++channel) {
      const double* plane = x.data() + (image * shape[1] + channel) * shape[2] * shape[3];
      for (const auto& row : rows) {
        for (const auto& column : columns) *next++ = pool_bin(plane, shape[3], row, column, samples, maximum);
      }
    }
    box += 4;
  }
  store_result(y.tensor(), out[0]);
}

}  // namespace plumb
