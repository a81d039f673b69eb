#pragma once

#include <map>
#include <optional>

#include "plumb/error.h"
#include "tools/verify/replay.h"

namespace plumb {

/// A node, done another way.
struct Substitute {
  NodeId node = no_node;
  std::optional<Op> op;               ///< Without one, the node passes on its first input.
  std::map<size_t, Tensor> operands;  ///< Replace those inputs. A null tensor leaves one out.
};

/// A replay as a model of its own, for the CPU backend: a search runs it hundreds of times.
struct Piece {
  Graph graph;
  std::vector<Tensor> inputs;  ///< What the replay was given, in the order of those values.

  /// Throws if the given tensors or the substitute do not suit a node.
  Piece(const Replay& replay, const ValueIds& results, const Substitute& substitute = {});

  std::vector<Tensor> run() const;
};

/// The result of `work`, or an empty one if the model refuses: wrong data is often no valid input for the next layer.
template <class Work>
auto unless_refused(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::LimitExceeded) throw;
    return {};
  }
}

}  // namespace plumb
