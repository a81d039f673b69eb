#include "compiler/importers/caffe/layer.h"

#include <algorithm>

#include "runtime/core/text.h"

namespace plumb::caffe {
namespace {

const std::map<std::string, const SourceLayer*>& layers_by_key() {
  static const auto table = [] {
    std::map<std::string, const SourceLayer*> layers;
    for (const Family family :
         {detection_layers(), image_layers(), movement_layers(), neuron_layers(), normalization_layers()}) {
      for (const SourceLayer& layer : family) layers.emplace(type_key(layer.type), &layer);
    }
    return layers;
  }();
  return table;
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

const Exprs& CaffeLayer::inputs(size_t fewest, size_t most) const {
  require(bottoms.size() >= fewest, "it needs at least {} bottom(s), but has {}", fewest, bottoms.size());
  if (bottoms.size() > most)
    fail(ErrorCode::Unsupported, "it takes at most {} bottom(s), not {}", most, bottoms.size());
  return bottoms;
}

int CaffeLayer::axis(int64_t fallback) const {
  return normalize_axis(options.integer("axis", fallback), inputs(1)[0].rank());
}

Expr CaffeLayer::blob(size_t i) const {
  require(!blobs.empty(), "it needs weights, but {}", if_missing);
  require(i < blobs.size(), "it needs at least {} blobs of weights, but {} are stored", i + 1, blobs.size());
  return inputs(1)[0].constant(blobs[i]);
}

Expr CaffeLayer::blob(size_t i, const Shape& shape) const {
  const Expr stored = blob(i);
  const Shape have = without_ones(blobs[i].shape());
  const Shape want = without_ones(shape);
  require(have.size() == want.size() ? have == want : element_count(have) == element_count(want),
          "its blob {} must have the shape {}, but {} is stored; the weights may belong to another network", i, shape,
          blobs[i].shape());
  return blobs[i].shape() == shape ? stored : stored.constant(blobs[i].reshaped(shape));
}

std::string type_key(std::string_view type) {
  std::string key = lowercase(type);
  std::erase(key, '_');
  return key;
}

const SourceLayer* find_layer(std::string_view type) {
  const auto found = layers_by_key().find(type_key(type));
  return found == layers_by_key().end() ? nullptr : found->second;
}

bool is_options_block(std::string_view name) {
  return std::any_of(layers_by_key().begin(), layers_by_key().end(),
                     [&](const auto& entry) { return entry.second->options == name; });
}

Shape extents_of(Expr x, int64_t first, int64_t last) {
  Shape shape;
  for (int64_t axis = first; axis < std::min<int64_t>(last, x.rank()); ++axis) shape.push_back(x.dim(axis));
  if (x.rank() < 0 || !is_static(shape)) fail(ErrorCode::Unsupported, "its input's size depends on the data");
  return shape;
}

Expr aligned(Expr values, Expr x, int64_t first) {
  require(first + values.rank() <= x.rank(), "{} does not fit {} at axis {}", values.type(), x.type(), first);
  Shape shape = extents_of(values);
  if (element_count(shape) == 1) return values.as_scalar();
  shape.resize(x.rank() - first, 1);
  return std::ssize(shape) == values.rank() ? values : values.reshape(shape);
}

}  // namespace plumb::caffe
