#pragma once

#include "compiler/importers/tflite/tflite_node.h"
#include "runtime/ops/window.h"

namespace plumb::tflite {

/// The options of every windowed operator begin with the schema's `Padding`.
inline Window window_of(const TfliteNode& node, Ints strides, Ints dilations) {
  enum { Same, Valid };
  Window window = Window::dense(static_cast<int>(strides.size()));
  window.strides = std::move(strides);
  window.dilations = std::move(dilations);
  if (node.options().choice(0) == Same) window.padding = Padding::SameUpper;
  return window;
}

}  // namespace plumb::tflite
