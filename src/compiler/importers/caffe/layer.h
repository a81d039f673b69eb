#pragma once

#include <span>

#include "compiler/importers/caffe/prototxt.h"
#include "compiler/importers/caffe/weights.h"
#include "compiler/importers/expr.h"

namespace plumb::caffe {

/// What a lowering sees of one layer. All shapes are static, except below a DetectionOutput.
struct CaffeLayer {
  /// The block of the layer's type, such as `convolution_param`.
  const Field& options;
  Exprs bottoms;
  size_t top_count = 0;
  const Blobs& blobs;
  std::string_view if_missing;

  /// The only bottom.
  Expr input() const { return inputs(1, 1).front(); }
  const Exprs& inputs(size_t fewest, size_t most = SIZE_MAX) const;
  /// The option `axis`, counted from the front.
  int axis(int64_t fallback) const;

  /// As it is stored.
  Expr blob(size_t i) const;
  /// Throws unless the blob fits `shape`. Old files give every blob four axes.
  Expr blob(size_t i, const Shape& shape) const;
};

struct SourceLayer {
  std::string_view type;
  std::string_view options;  ///< The name of its block, or empty.
  Exprs (*lower)(const CaffeLayer& layer);
};

using Family = std::span<const SourceLayer>;

// One for each file in layers/. The table in docs/ is generated from those files.
Family detection_layers();
Family image_layers();
Family movement_layers();
Family neuron_layers();
Family normalization_layers();

/// In any letter case and with any underscores, which covers the names of the older `layers` form. Null if unknown.
const SourceLayer* find_layer(std::string_view type);
/// Whether some layer has a block of that name.
bool is_options_block(std::string_view name);
/// `type` as `find_layer` compares it.
std::string type_key(std::string_view type);

/// The extents of axes [first, last). Throws `Unsupported` if they depend on the data.
Shape extents_of(Expr x, int64_t first = 0, int64_t last = INT64_MAX);
/// `values`, shaped so that its first axis meets axis `first` of `x`.
Expr aligned(Expr values, Expr x, int64_t first);

}  // namespace plumb::caffe
