#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/graph/network.h"

namespace plumb::compress {

/// The constants that share their storage, such as an embedding and the last layer, have one key.
using Key = const std::byte*;
inline Key key_of(const Constant& constant) { return constant.storage().bytes(); }

/// Weights in floats that a MatMul multiplies by, or that a Gather takes rows of.
struct Matrix {
  ConstantPtr constant;
  bool is_transposed = false;  ///< Whether `constant` is [outputs, depth].
  bool is_table = false;
  std::string name;  ///< Of the first node that reads it.

  int64_t depth() const { return constant->type().dim(is_transposed ? 1 : 0); }
  int64_t outputs() const { return constant->type().dim(is_transposed ? 0 : 1); }
  /// float32 [depth, outputs].
  Tensor floats() const;
};

/// Those that are large enough to matter, in the order of their first use.
std::vector<Matrix> find_matrices(const Graph& graph);

/// Each is float32 [depth, outputs], with a format.
using Replacements = std::map<Key, ConstantPtr>;

/// In the decoder's graphs too. A product with integers becomes a BlockMatMul if its depth allows.
Network with_weights(Network network, const Replacements& replacements);

}  // namespace plumb::compress
