#include "runtime/ops/movement.h"

#include <algorithm>

#include "compiler/importers/caffe/layer.h"
#include "runtime/ops/selection.h"

namespace plumb::caffe {
namespace {

Exprs split(const CaffeLayer& layer) { return Exprs(layer.top_count, layer.input()); }
Exprs silence(const CaffeLayer& /*layer*/) { return {}; }

Exprs concat_layer(const CaffeLayer& layer) {
  return {concat(layer.inputs(1), layer.axis(layer.options.integer("concat_dim", 1)))};
}

Exprs slice(const CaffeLayer& layer) {
  const Expr x = layer.input();
  const int axis = layer.axis(layer.options.integer("slice_dim", 1));
  const auto count = static_cast<int64_t>(layer.top_count);
  const int64_t extent = extents_of(x, axis, axis + 1)[0];
  Ints ends = layer.options.integers("slice_point");
  if (ends.empty()) {
    require(count > 0 && extent % count == 0, "cannot cut an axis of {} into {} equal parts", extent, count);
    return x.split(axis, count);
  }
  ends.push_back(extent);
  Ints sizes = ends;
  for (size_t i = 1; i < ends.size(); ++i) sizes[i] -= ends[i - 1];
  require(is_static(sizes), "the slice points must rise, up to {}", extent);
  return x.apply_all(Split{axis, std::ssize(sizes)}, {x.ints(sizes)});
}

/// `x` with `middle` in place of its axes [first, last).
Expr respliced(Expr x, int64_t first, int64_t last, const Shape& middle) {
  require(0 <= first && first <= last && last <= x.rank(), "the axes from {} to {} are outside {}", first, last,
          x.type());
  Shape shape(first, 0);
  shape.insert(shape.end(), middle.begin(), middle.end());
  for (const int64_t extent : extents_of(x, last)) shape.push_back(extent);
  return x.reshape(shape);
}

Exprs flatten(const CaffeLayer& layer) {
  const Expr x = layer.input();
  return {respliced(x, layer.axis(1), normalize_axis(layer.options.integer("end_axis", -1), x.rank()) + 1, {-1})};
}

Exprs reshape(const CaffeLayer& layer) {
  const Expr x = layer.input();
  const int64_t axis = layer.options.integer("axis", 0);
  const int64_t first = axis < 0 ? x.rank() + axis + 1 : axis;
  const int64_t count = layer.options.integer("num_axes", -1);
  return {respliced(x, first, count == -1 ? x.rank() : first + count, layer.options.block("shape").integers("dim"))};
}

/// The axes that `order` leaves out follow, in their own order.
Exprs permute_layer(const CaffeLayer& layer) {
  Ints order = layer.options.integers("order");
  for (const int64_t axis : identity_permutation(layer.input().rank())) {
    if (std::find(order.begin(), order.end(), axis) == order.end()) order.push_back(axis);
  }
  return {layer.input().transpose(order)};
}

Exprs tile(const CaffeLayer& layer) {
  const Expr x = layer.input();
  Ints repeats(x.rank(), 1);
  repeats[layer.axis(1)] = layer.options.positive("tiles");
  return {x.apply(Tile{}, {x.ints(repeats)})};
}

Exprs crop(const CaffeLayer& layer) {
  const Exprs& in = layer.inputs(2, 2);
  const int first = layer.axis(2);
  const Shape sizes = extents_of(in[1], first);
  Ints starts = layer.options.integers("offset");
  if (starts.size() <= 1) starts.resize(sizes.size(), starts.empty() ? 0 : starts[0]);
  require(in[0].rank() == in[1].rank() && starts.size() == sizes.size(), "{} offsets do not fit {} and {}",
          starts.size(), in[0].type(), in[1].type());
  Expr y = in[0];
  for (int64_t i = 0; i < std::ssize(sizes); ++i) {
    const int64_t extent = y.dim(first + i);
    require(starts[i] >= 0 && starts[i] + sizes[i] <= extent, "cannot crop {} from an axis of {} at offset {}",
            sizes[i], extent, starts[i]);
    if (sizes[i] != extent) y = y.slice(first + i, starts[i], starts[i] + sizes[i]);
  }
  return {y};
}

Exprs shuffle_channel(const CaffeLayer& layer) {
  const Expr x = layer.input();
  const Expr grouped = respliced(x, 1, 2, {layer.options.positive("group", 1), -1});
  Ints order = identity_permutation(grouped.rank());
  std::swap(order[1], order[2]);
  return {grouped.transpose(order).reshape(extents_of(x))};
}

/// Of equal values Caffe takes the last.
Exprs arg_max(const CaffeLayer& layer) {
  const bool has_axis = layer.options.has("axis");
  const Expr x = has_axis ? layer.input() : layer.input().reshape({0, 1, -1});
  const int axis = has_axis ? layer.axis(0) : 2;
  const int64_t count = layer.options.positive("top_k", 1);
  const bool with_values = layer.options.flag("out_max_val");
  if (has_axis && count == 1 && !with_values) return {x.apply(ArgReduce{axis, true, true, true}).cast(DType::Float32)};
  const Exprs best = x.flip(axis).apply_all(TopK{axis}, {x.ints({count})});
  const Expr positions = (x.extent(axis) - 1 - best[1]).cast(DType::Float32);
  if (has_axis) return {with_values ? best[0] : positions};
  const Expr y = with_values ? concat({positions, best[0]}, 1) : positions;
  return {y.with_trailing_axes(std::max(layer.input().rank() - 3, 0))};
}

constexpr SourceLayer layers[] = {
    {"ArgMax", "argmax_param", arg_max},
    {"Concat", "concat_param", concat_layer},
    {"Crop", "crop_param", crop},
    {"Flatten", "flatten_param", flatten},
    {"Permute", "permute_param", permute_layer},
    {"Reshape", "reshape_param", reshape},
    {"ShuffleChannel", "shuffle_channel_param", shuffle_channel},
    {"Silence", "", silence},
    {"Slice", "slice_param", slice},
    {"Split", "", split},
    {"Tile", "tile_param", tile},
};

}  // namespace

Family movement_layers() { return layers; }

}  // namespace plumb::caffe
