#pragma once

#include <span>
#include <vector>

#include "photo.h"

struct Face {
  Box box;
  float score = 0;
};

/// The faces that an UltraFace network found in an input of `width` by `height`, best first. For each anchor, `scores`
/// has two probabilities, of background and of a face, and `boxes` has four numbers: edges, or offsets from the anchor.
std::vector<Face> find_faces(std::span<const float> scores, std::span<const float> boxes, int width, int height);
