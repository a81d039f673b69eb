#pragma once

#include <vector>

#include "runtime/backends/cpu/steps/product.h"
#include "runtime/ops/window.h"

namespace plumb::cpu {

Slide slide_of(const WindowAxis& axis);

struct ImageFormat;

/// A Conv, a QuantizedConv or a Pool of floats, with its window resolved.
struct ImageNode {
  const Node* node = nullptr;
  const ImageFormat* format = nullptr;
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
  /// Whether its format's window kernel takes it whole.
  bool slides(const Lowering& plan) const;
  bool weights_are_ready(const Lowering& plan) const;
  int64_t taps() const;
  int64_t output_pixels() const;
  /// A line of pixels counts as an image of one row.
  Slide y() const;
  Slide x() const;
};

/// Some rows and channels of a depthwise convolution or a pooling.
struct WindowPart {
  Span rows;
  Span channels;
  AnyRows in;  ///< As in `WindowRows`, as are the next three.
  int64_t in_row_stride = 0;
  int64_t ring = INT64_MAX;
  AnyRows out;
  float* scratch = nullptr;
  float* sums = nullptr;  ///< If set, a kernel of floats leaves the sum of each channel's outputs here.
};

struct WindowKernel {
  std::function<void(const RunContext&, const WindowPart&)> slide;
  const char* name = "";
  double cycles_per_output = 0;
  int64_t element_size = sizeof(float);
  int64_t channel_unit = panel_columns;  ///< Where the channels may be cut.
  int64_t least_rows = 1;                ///< In a part, to pay for the kernel's start.
  int64_t scratch_size = 0;
  int64_t row_unit = 1;  ///< Parts of a multiple of this many rows are the quickest.
};

/// All that the drivers of convolutions know of one kind of numbers.
struct ImageFormat {
  /// Whether the kernels take in a scaling before them and a mean after them.
  bool fuses_floats;
  /// Packs the filter. The result has a kernel, but no input and no output.
  Product (*pack)(Lowering& plan, const ImageNode& conv);
  /// A channels-last input, padded and in the form that the product's kernel reads.
  View (*operand)(Lowering& plan, const ImageNode& conv, const Product& product, const View& input);
  bool (*slides)(const Lowering& plan, const ImageNode& window);
  WindowKernel (*window)(Lowering& plan, const ImageNode& window, Activation activation);
  /// Returns false, having changed nothing, if Winograd's algorithm does not suit or pay.
  bool (*winograd)(Lowering& plan, const ImageNode& conv, const Epilogue& epilogue);
};
extern const ImageFormat float_images;

/// Absorbs the activation and the residual, if the result is of floats.
Epilogue absorb_epilogue(Lowering& plan, const ImageNode& image, bool with_residual = true);

/// Where the windows of a convolution lie in `input`, which is channels-last and needs no more padding. Sets the
/// product's input, and returns the offset of each plane of output rows.
Ints address_windows(const View& input, const std::vector<WindowAxis>& axes, int64_t channels, Product& product);

/// What holds all the windows of a channels-last image, and where the image lies in that.
struct Padding {
  Shape shape;
  Ints before;

  Padding(const View& input, const std::vector<WindowAxis>& axes);
};

/// `input` with zeros around it as the axes ask, in a form that `address_windows` handles well.
View padded_input(Lowering& plan, const View& input, const std::vector<WindowAxis>& axes);

}  // namespace plumb::cpu
