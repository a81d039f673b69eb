#pragma once

#include <vector>

#include "runtime/backends/cpu/steps/product.h"
#include "runtime/ops/window.h"

namespace plumb::cpu {

Slide slide_of(const WindowAxis& axis);

/// A float32 Conv or Pool with its window resolved.
struct ImageNode {
  const Node* node = nullptr;
  Ints order;  ///< Makes the input and the result channels-last.
  std::vector<WindowAxis> axes;
  int64_t images = 0;
  int64_t inputs = 0;  ///< Channels.
  int64_t outputs = 0;
  int64_t groups = 1;
  bool is_pool = false;

  /// Nothing for any other node, for null, and for empty images.
  static std::optional<ImageNode> of(const Lowering& plan, const Node* node);

  int64_t group_inputs() const { return inputs / groups; }
  int64_t group_outputs() const { return outputs / groups; }
  bool is_pointwise() const;
  /// A pooling or a depthwise convolution.
  bool keeps_channels_apart() const { return is_pool || (groups > 1 && groups == inputs); }
  /// Whether the window kernel takes it whole.
  bool is_per_channel() const { return axes.size() <= 2 && keeps_channels_apart(); }
  bool weights_are_ready(const Lowering& plan) const;
  int64_t taps() const;
  int64_t output_pixels() const;
  /// A line of pixels counts as an image of one row.
  Slide y() const;
  Slide x() const;
};

/// Where the windows of a convolution lie in `input`, which is channels-last and needs no more padding. Sets the
/// product's input, and returns the offset of each plane of output rows.
Ints address_windows(const View& input, const std::vector<WindowAxis>& axes, int64_t channels, Product& product);

/// `input` with zeros around it as the axes ask, in a form that `address_windows` handles well.
View padded_input(Lowering& plan, const View& input, const std::vector<WindowAxis>& axes);

}  // namespace plumb::cpu
