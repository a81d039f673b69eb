#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "plumb/tensor.h"

namespace plumb::caffe {

using Blobs = std::vector<Tensor>;

/// What a .caffemodel holds for inference. The layers' options in it are those of training, and are not read.
struct Weights {
  /// By the layer's name. Several layers may have one name.
  std::map<std::string, std::vector<Blobs>> layers;
  /// Ends the error about a layer that lacks its weights.
  std::string if_missing;
};

/// Reads a binary NetParameter of any of Caffe's three generations.
Weights read_weights(std::span<const std::byte> bytes);

/// Whether the bytes begin as a .caffemodel does.
bool looks_like_weights(std::span<const std::byte> bytes);

}  // namespace plumb::caffe
