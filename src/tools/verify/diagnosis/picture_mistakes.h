#pragma once

#include "tools/verify/diagnosis/mistake.h"
#include "tools/verify/diagnosis/picture.h"

namespace plumb {

// The usual mistakes in making an input of a picture. Their `input` is left to the caller.

/// Of colour, channel order and normalisation.
std::vector<Mistake> colour_mistakes(const Tensor& input, const PictureAxes& axes, const std::vector<Recipe>& recipes);
/// The same for the bytes of a model that converts a camera's YUV frames itself.
std::vector<Mistake> frame_mistakes(PixelFormat format);
/// Of fitting a picture to the input's size. `picture` may be null, and then fewer can be tried.
std::vector<Mistake> geometry_mistakes(const Tensor& input, const PictureAxes& axes, const Recipe& recipe,
                                       const Tensor& picture);

}  // namespace plumb
