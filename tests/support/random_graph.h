#pragma once

#include <cstdint>
#include <vector>

#include "runtime/graph/graph.h"

namespace plumb::test {

enum class GraphFamily {
  Any,        ///< One of those below, chosen by the seed.
  Images,     ///< Channels-first CNN blocks with 1 to 3 spatial axes.
  Sequences,  ///< Transformer blocks, matrix products and recurrent layers.
  Tensors,    ///< Elementwise arithmetic, data movement, reductions and integers, at any rank.
};

struct RandomGraphOptions {
  GraphFamily family = GraphFamily::Any;
  /// The most blocks in a row. A block is between one and about twenty nodes.
  int blocks = 6;
  /// About the most elements in an activation. The default takes milliseconds to interpret; 100,000 is enough work for
  /// several threads.
  int64_t elements = 4096;
  /// Declares some extents of the inputs unknown. The graph is then still valid only for its own inputs' shapes.
  bool unknown_extents = false;
};

/// A graph as an importer would give it. Each node has an origin, and each value that a node computes a source name.
/// Its values are well conditioned: 1e-4 of an output's largest magnitude is a fair tolerance in float32.
struct RandomCase {
  GraphPtr graph;
  std::vector<Tensor> inputs;
  /// What the reference kernels give.
  std::vector<Tensor> expected;
};

/// The same seed and options give the same case everywhere.
RandomCase random_case(uint64_t seed, const RandomGraphOptions& options = {});

}  // namespace plumb::test
