#include <algorithm>
#include <cmath>

#include "runtime/ops/convolution.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/resize.h"
#include "support/random_graph/maker.h"

namespace plumb::test {
namespace {

using enum BinaryKind;

Shape spatial(Maker& make, ValueId x) { return spatial_extents(make.shape(x), Layout::ChannelsFirst); }
Ints spatial_axes(Maker& make, ValueId x) {
  return spatial_extents(identity_permutation(make.rank(x)), Layout::ChannelsFirst);
}
int64_t pixels(Maker& make, ValueId x) { return make.size(x) / make.dim(x, 1); }

/// The shape of one number for each channel, with or without the batch axis.
Shape channel_shape(Maker& make, ValueId x) {
  Shape shape(make.rank(x), 1);
  shape[1] = make.dim(x, 1);
  if (make.one_in(2)) shape.erase(shape.begin());
  return shape;
}

struct Kernel {
  Ints extents;
  Window window;
};

/// A window of odd `size` that keeps the extents.
Kernel centered_kernel(Maker& make, ValueId x, int64_t size) {
  const int rank = make.rank(x) - 2;
  Kernel kernel{Ints(rank, rank == 3 ? std::min<int64_t>(size, 3) : size), Window::dense(rank)};
  kernel.window.pads_begin = kernel.window.pads_end = Ints(rank, kernel.extents[0] / 2);
  return kernel;
}

Kernel irregular_kernel(Maker& make, ValueId x) {
  Kernel kernel{{}, Window::dense(make.rank(x) - 2)};
  Window& window = kernel.window;
  const bool automatic = make.one_in(5);
  if (automatic) window.padding = make.pick({Padding::SameUpper, Padding::SameLower});
  for (const int64_t extent : spatial(make, x)) {
    const size_t axis = kernel.extents.size();
    const int64_t taps = make.between(1, std::min<int64_t>(extent, window.spatial_rank() == 3 ? 3 : 5));
    kernel.extents.push_back(taps);
    window.strides[axis] = make.pick({1, 1, 2, 3});
    if (automatic) continue;
    if (2 * taps - 1 <= extent && make.one_in(3)) window.dilations[axis] = 2;
    window.pads_begin[axis] = make.between(0, taps - 1);
    window.pads_end[axis] = make.between(0, taps - 1);
  }
  return kernel;
}

Kernel any_kernel(Maker& make, ValueId x, int64_t usual_size) {
  if (make.one_in(3)) return irregular_kernel(make, x);
  Kernel kernel = centered_kernel(make, x, usual_size);
  if (make.one_in(3)) kernel.window.strides.assign(kernel.extents.size(), 2);
  return kernel;
}

/// Output channels for each group, within the budgets for memory and work.
int64_t affordable_channels(Maker& make, ValueId x, const Ints& kernel, int64_t groups = 1) {
  const int64_t by_work = make.work() / (make.size(x) * element_count(kernel));
  return make.awkward(std::min(by_work, make.elements() / (pixels(make, x) * groups)));
}

ValueId batch_norm(Maker& make, ValueId x) {
  const ValueId scaled = make.binary(Mul, x, make.constant(channel_shape(make, x), 0.5, 1.5));
  return make.share(make.binary(Add, scaled, make.constant(channel_shape(make, x), -0.5, 0.5)));
}

ValueId optional_bias(Maker& make, int64_t channels) {
  return make.one_in(3) ? no_value : make.constant({channels}, -0.5, 0.5);
}

ValueId convolve(Maker& make, ValueId x, const Kernel& kernel, int64_t outputs, int64_t groups = 1) {
  Shape filter{outputs, make.dim(x, 1) / groups};
  filter.insert(filter.end(), kernel.extents.begin(), kernel.extents.end());
  const ValueIds inputs{x, make.weights(filter, element_count(filter) / outputs), optional_bias(make, outputs)};
  const ValueId y = make.share(make.add(Conv{kernel.window, groups}, inputs));
  return make.one_in(2) ? batch_norm(make, y) : y;
}

ValueId pointwise_to(Maker& make, ValueId x, int64_t outputs) {
  return convolve(make, x, centered_kernel(make, x, 1), outputs);
}

ValueId maybe_activated(Maker& make, ValueId x) { return make.one_in(4) ? x : activation(make, x); }

ValueId pointwise(Maker& make, ValueId x) {
  return maybe_activated(make, pointwise_to(make, x, affordable_channels(make, x, {})));
}

ValueId full_convolution(Maker& make, ValueId x) {
  const Kernel kernel = any_kernel(make, x, make.pick({1, 3, 3, 3, 3, 5, 7}));
  return maybe_activated(make, convolve(make, x, kernel, affordable_channels(make, x, kernel.extents)));
}

ValueId depthwise(Maker& make, ValueId x) {
  const int64_t channels = make.dim(x, 1);
  const int64_t multiplier = 2 * make.size(x) <= make.elements() && make.one_in(6) ? 2 : 1;
  const Kernel kernel = any_kernel(make, x, make.pick({3, 3, 5, 7}));
  return maybe_activated(make, convolve(make, x, kernel, channels * multiplier, channels));
}

ValueId grouped(Maker& make, ValueId x) {
  const int64_t groups = make.divisor(make.dim(x, 1));
  const Kernel kernel = any_kernel(make, x, make.pick({1, 3}));
  const int64_t outputs = groups * affordable_channels(make, x, kernel.extents, groups);
  return maybe_activated(make, convolve(make, x, kernel, outputs, groups));
}

ValueId transposed_convolution(Maker& make, ValueId x) {
  const int rank = make.rank(x) - 2;
  ConvTranspose op{Window::dense(rank), make.one_in(3) ? make.divisor(make.dim(x, 1)) : 1};
  const int64_t stride = (pixels(make, x) * op.groups << rank) <= make.elements() ? 2 : 1;
  Ints taps;
  for (int axis = 0; axis < rank; ++axis) {
    taps.push_back(make.between(stride, rank == 3 ? 2 : 4));
    op.window.strides[axis] = stride;
    op.window.dilations[axis] = make.one_in(6) ? 2 : 1;
    op.window.pads_begin[axis] = make.between(0, (taps[axis] - 1) / 2);
    op.window.pads_end[axis] = make.between(0, (taps[axis] - 1) / 2);
    op.output_padding.push_back(make.between(0, stride - 1));
  }
  const int64_t outputs = affordable_channels(make, x, taps, stride == 2 ? op.groups << rank : op.groups);
  Shape filter{make.dim(x, 1), outputs};
  filter.insert(filter.end(), taps.begin(), taps.end());
  const int64_t fan_in = ceil_div(make.dim(x, 1) / op.groups * element_count(taps), stride * stride);
  const ValueId y = make.add(op, {x, make.weights(filter, fan_in), optional_bias(make, outputs * op.groups)});
  return maybe_activated(make, make.one_in(2) ? batch_norm(make, y) : y);
}

ValueId global_mean(Maker& make, ValueId x) {
  if (make.one_in(3)) return make.add(Pool{PoolKind::Average, spatial(make, x), Window::dense(make.rank(x) - 2)}, {x});
  return make.add(Reduce{ReduceKind::Mean, true}, {x, make.ints(spatial_axes(make, x))});
}

ValueId squeeze_excite(Maker& make, ValueId x) {
  const int64_t channels = make.dim(x, 1);
  const int64_t squeezed = make.awkward(channels);
  ValueId gate = global_mean(make, x);
  if (make.one_in(3)) {
    const ValueId hidden = activation(make, dense(make, make.add(Flatten{}, {gate}), squeezed));
    gate = make.reshape(dense(make, hidden, channels), make.shape(gate));
  } else {
    gate = pointwise_to(make, activation(make, pointwise_to(make, gate, squeezed)), channels);
  }
  return make.binary(Mul, x, make.unary(make.pick({UnaryKind::Sigmoid, UnaryKind::HardSigmoid}), gate, 1.0 / 6, 0.5));
}

ValueId inverted_residual(Maker& make, ValueId x) {
  const ValueId expanded = activation(make, pointwise_to(make, x, affordable_channels(make, x, {})));
  const int64_t channels = make.dim(expanded, 1);
  Kernel kernel = centered_kernel(make, x, make.pick({3, 3, 5}));
  if (make.one_in(3)) kernel.window.strides.assign(kernel.extents.size(), 2);
  ValueId y = activation(make, convolve(make, expanded, kernel, channels, channels));
  if (make.one_in(3)) y = squeeze_excite(make, y);
  y = pointwise_to(make, y, make.dim(x, 1));
  return make.shape(y) == make.shape(x) ? make.binary(Add, y, x) : y;
}

ValueId residual(Maker& make, ValueId x) {
  const Kernel kernel = centered_kernel(make, x, 3);
  const ValueId inner = activation(make, convolve(make, x, kernel, affordable_channels(make, x, kernel.extents)));
  return activation(make, make.binary(Add, convolve(make, inner, kernel, make.dim(x, 1)), x));
}

ValueId channel_shuffle(Maker& make, ValueId x) {
  Shape split = make.shape(x);
  const int64_t groups = split[1] % 2 == 0 && make.one_in(2) ? 2 : make.divisor(split[1]);
  split[1] /= groups;
  split.insert(split.begin() + 1, groups);
  Ints swap = identity_permutation(make.rank(x) + 1);
  std::swap(swap[1], swap[2]);
  return make.reshape(make.transpose(make.reshape(x, split), swap), make.shape(x));
}

ValueId picked_channels(Maker& make, ValueId x) {
  const int64_t channels = make.dim(x, 1);
  const ValueId indices = make.constant({make.awkward(channels)}, 0, static_cast<double>(channels - 1), DType::Int64);
  return make.add(Gather{1}, {x, indices});
}

ValueId shuffle_unit(Maker& make, ValueId x) {
  const int64_t half = make.dim(x, 1) / 2;
  if (half == 0) return pointwise(make, x);
  const ValueIds parts = make.add_node(Split{1, 2}, {x, make.ints({make.dim(x, 1) - half, half})});
  const ValueId mixed = convolve(make, parts[1], centered_kernel(make, x, 3), half, half);
  return channel_shuffle(make, make.add(Concat{1}, {parts[0], activation(make, pointwise_to(make, mixed, half))}));
}

ValueId branches(Maker& make, ValueId x) {
  const Kernel kernel = centered_kernel(make, x, 3);
  ValueIds parts{pointwise(make, x), convolve(make, x, kernel, affordable_channels(make, x, kernel.extents))};
  if (make.one_in(2)) parts.push_back(make.add(Pool{PoolKind::Max, kernel.extents, kernel.window}, {x}));
  if (make.one_in(2)) parts.insert(parts.begin(), x);
  const ValueId joined = make.share(make.add(Concat{1}, parts));
  return make.size(joined) > make.elements() ? pointwise(make, joined) : joined;
}

ValueId pool_of_kind(Maker& make, ValueId x, PoolKind kind) {
  Kernel kernel = any_kernel(make, x, 3);
  // A dilated window could miss the image altogether.
  kernel.window.dilations.assign(kernel.extents.size(), 1);
  kernel.window.ceil_mode = kernel.window.padding == Padding::Explicit && make.one_in(3);
  const bool count_padding = kind == PoolKind::Average && make.one_in(2);
  return make.add(Pool{kind, kernel.extents, kernel.window, Layout::ChannelsFirst, count_padding}, {x});
}

ValueId pool(Maker& make, ValueId x) { return pool_of_kind(make, x, make.pick({PoolKind::Max, PoolKind::Average})); }

ValueId padded_window(Maker& make, ValueId x) {
  const int rank = make.rank(x);
  Ints pads(2 * static_cast<size_t>(rank));
  for (const int64_t axis : spatial_axes(make, x)) {
    pads[axis] = make.between(0, 1);
    pads[rank + axis] = make.between(0, 1);
  }
  const ValueId padded = make.add(Pad{}, {x, make.ints(pads)});
  return make.pick<Block>({full_convolution, depthwise, pool})(make, padded);
}

ValueId resize(Maker& make, ValueId x) {
  using enum ResizeCoordinates;
  Resize op{make.pick({ResizeMode::Nearest, ResizeMode::Linear, ResizeMode::Linear, ResizeMode::Cubic}),
            make.pick({HalfPixel, PytorchHalfPixel, AlignCorners, Asymmetric}), ResizeRounding::Floor};
  const bool grows = make.size(x) << (make.rank(x) - 2) <= 2 * make.elements();
  if (grows && make.one_in(2)) {
    std::vector<float> scales(make.rank(x), 2);
    scales[0] = scales[1] = 1;
    return make.add(op, {x, no_value, make.constant(Tensor::from<float>({make.rank(x)}, scales))});
  }
  Shape sizes = spatial(make, x);
  for (int64_t& extent : sizes) extent = make.between(ceil_div(extent, 2), grows ? 2 * extent : extent);
  op.axes = spatial_axes(make, x);
  return make.add(op, {x, no_value, no_value, make.ints(sizes)});
}

/// Instance normalisation, or layer normalisation over the channels between two Transposes.
ValueId normalization(Maker& make, ValueId x) {
  constexpr double epsilon = 0.05;
  if (make.one_in(2)) {
    const Shape shape = channel_shape(make, x);
    return make.add(Norm{spatial_axes(make, x), epsilon},
                    {x, make.constant(shape, 0.5, 1.5), make.constant(shape, -0.5, 0.5)});
  }
  Ints order = identity_permutation(make.rank(x));
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  const int64_t channels = make.dim(x, 1);
  const ValueId y =
      make.add(Norm{{make.rank(x) - 1}, epsilon},
               {make.transpose(x, order), make.constant({channels}, 0.5, 1.5), make.constant({channels}, -0.5, 0.5)});
  return make.transpose(make.one_in(2) ? dense(make, y, channels) : y, inverse_permutation(order));
}

ValueId preactivated(Maker& make, ValueId x) {
  return full_convolution(make, maybe_activated(make, batch_norm(make, x)));
}

ValueId start_image(Maker& make) {
  const int rank = make.pick({1, 2, 2, 2, 2, 2, 3});
  const int64_t batch = make.pick({1, 1, 1, 2, 3});
  const int64_t channels = make.one_in(4) ? 3 : make.awkward(make.elements() / 32);
  // Leave room for layers that add channels.
  const int64_t room = make.elements() / (batch * std::max<int64_t>(channels, 8));
  const auto longest = std::max<int64_t>(2, std::lround(1.25 * std::pow(room, 1.0 / rank)));
  Shape shape{batch, channels};
  for (int axis = 0; axis < rank; ++axis) shape.push_back(make.between(make.one_in(8) ? 1 : longest / 2, longest));
  const ValueId x = make.input(shape);
  if (make.one_in(8)) add_discrete_outputs(make, pool_of_kind(make, x, PoolKind::Max));
  return make.one_in(2) ? make.conditioned(full_convolution(make, x)) : x;
}

ValueId image_block(Maker& make, ValueId x) {
  const Block layer = make.pick<Block>({pointwise, pointwise, full_convolution, full_convolution, depthwise, depthwise,
                                        grouped, transposed_convolution, inverted_residual, inverted_residual, residual,
                                        squeeze_excite, shuffle_unit, branches, padded_window, preactivated, pool});
  const Block other = make.pick<Block>({pool, resize, resize, normalization, channel_shuffle, broadcast_arithmetic,
                                        softmax, slice, pad, split_and_join, picked_channels});
  return (make.one_in(3) ? other : layer)(make, x);
}

/// A classifier's or a detector's head.
ValueId end_image(Maker& make, ValueId x) {
  if (make.one_in(3)) return reduction(make, x);
  if (make.one_in(2)) {
    const ValueId features = make.add(Flatten{}, {make.one_in(3) ? x : global_mean(make, x)});
    return dense(make, features, make.awkward(33));
  }
  return make.transpose(make.reshape(x, {make.dim(x, 0), make.dim(x, 1), element_count(spatial(make, x))}), {0, 2, 1});
}

}  // namespace

Family image_family() { return {start_image, image_block, end_image}; }

}  // namespace plumb::test
