#include "runtime/ops/pool.h"

#include <algorithm>

#include "runtime/ops/compute_types.h"
#include "runtime/ops/pool_window.h"
#include "runtime/ops/strided.h"
#include "runtime/ops/window_rules.h"

namespace plumb {
namespace {

template <class T>
void pool(const Pool& op, const Tensor& input, Outputs out) {
  WindowTaps windows(op.window.resolve(spatial_extents(input.shape(), op.layout), op.kernel));
  const Ints to_last = layout_permutation(input.rank(), op.layout, Layout::ChannelsLast);
  const Shape shape = permute(out[0].shape(), to_last);
  const int64_t channels = shape.back();
  const int64_t image_size = windows.input_pixels() * channels;
  const int64_t pixel_step = op.layout == Layout::ChannelsLast ? channels : 1;
  const int64_t channel_step = op.layout == Layout::ChannelsLast ? 1 : windows.input_pixels();

  const ComputeValues<T> x(permuted(input, to_last));
  ComputeBuffer<T> y(shape);
  ComputeBuffer<int64_t> indices(op.with_indices ? shape : Shape{});
  Ints winners(channels);
  for (int64_t pixel = 0; pixel < windows.output_pixels(); ++pixel) {
    const std::vector<WindowTaps::Tap>& taps = windows.inside_input(pixel);
    for (int64_t n = 0; n < shape[0]; ++n) {
      const PoolWindow<T> window{x.data() + n * image_size, channels, taps};
      const int64_t at = (n * windows.output_pixels() + pixel) * channels;
      if (op.kind == PoolKind::Average) {
        window.average(op.count_padding ? windows.count_with_padding(pixel) : std::ssize(taps), &y[at]);
        continue;
      }
      window.maximum(lowest_value<T>(input.dtype()), &y[at], winners.data());
      for (int64_t c = 0; op.with_indices && c < channels; ++c) {
        indices[at + c] = winners[c] < 0 ? -1 : n * image_size + winners[c] * pixel_step + c * channel_step;
      }
    }
  }
  store_result(permuted(y.tensor(), inverse_permutation(to_last)), out[0]);
  if (op.with_indices) store_result(permuted(indices.tensor(), inverse_permutation(to_last)), out[1]);
}

}  // namespace

std::span<const std::string_view> enum_names(PoolKind) {
  static constexpr auto names = std::to_array<std::string_view>({"max", "average"});
  return names;
}

void Pool::fields(FieldVisitor& visit) {
  visit("kind", kind);
  visit("kernel", kernel);
  window.fields(visit);
  visit("layout", layout);
  visit("count_padding", count_padding);
  visit("with_indices", with_indices);
}

Types Pool::infer(const Operands& in) const {
  expect_inputs(in, 1, 1);
  expect_number(in, 0);
  if (kind == PoolKind::Average) expect_float(in, 0);
  require(kind == PoolKind::Max || !with_indices, "only a maximum has indices");
  const int rank = window.spatial_rank() + 2;
  const Shape x = shape_of_rank(in, 0, rank);
  expect_window_list("the kernel", kernel, window.spatial_rank(), 1);
  require(element_count(kernel) <= limits::memory_bytes, "the kernel {} is larger than any tensor", kernel);
  const std::vector<WindowAxis> axes = window.resolve(spatial_extents(x, layout), kernel);
  Types types = one_output(in[0].dtype, window_output_shape(x[0], x[channel_axis(rank, layout)], axes, layout));
  if (with_indices) types.push_back({DType::Int64, types[0].shape});
  return types;
}

void Pool::reference(const Inputs& in, Outputs out) const {
  with_compute_type(in[0].dtype(), [&]<class T>(T) { pool<T>(*this, in[0], out); });
}

}  // namespace plumb
