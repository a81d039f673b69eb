#pragma once

#include "runtime/ops/window.h"

namespace plumb {

/// (x, filter [O, I / groups, taps...], bias [O]?) -> y. The filter has this order in either layout.
/// All inputs have one type; integer sums are exact and wrap.
struct Conv {
  static constexpr std::string_view name = "Conv";
  Window window;
  int64_t groups = 1;
  Layout layout = Layout::ChannelsFirst;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x, filter [I, O / groups, taps...], bias [O]?) -> y. Padding crops the output.
struct ConvTranspose {
  static constexpr std::string_view name = "ConvTranspose";
  Window window;
  int64_t groups = 1;
  Layout layout = Layout::ChannelsFirst;
  Ints output_padding;  ///< Added at the end of each spatial axis; empty for none.
  Ints output_shape;    ///< If not empty, the spatial extents of the result; the padding then follows from them.

  std::vector<WindowAxis> resolve(const Shape& spatial, const Shape& kernel) const;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
