#pragma once

#include <functional>
#include <map>

#include "compiler/files/image_input.h"
#include "compiler/pipeline/camera_input.h"
#include "tools/verify/diagnosis/cause.h"

namespace plumb {

/// What is known of how the true inputs were made.
struct Feeding {
  ImageOptions image;
  /// By input: the picture that it was resized from, in the input's layout and units.
  std::map<std::string, Tensor> pictures;
  InputFormats camera;
};

/// A mistake in feeding one input.
struct Mistake {
  /// In the order in which they happen. Mistakes of different stages combine.
  enum class Stage { Binding, Geometry, Colour, ChannelOrder, Normalisation, Layout, Range };

  Stage stage = Stage::Binding;
  size_t input = 0;
  Cause cause;
  /// Changes that input, which is given as float64 and keeps its size.
  std::function<Tensor(const Tensor&)> apply;
};

}  // namespace plumb
