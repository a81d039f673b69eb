#pragma once

#include <optional>
#include <vector>

#include "runtime/graph/network.h"

namespace plumb::decoders {

/// What an input of a language model is for.
enum class Role {
  Tokens,
  Mask,       ///< Which tokens are no padding.
  Positions,  ///< Of the tokens in the sequence.
  Context,    ///< An encoder's output.
  ContextMask,
  Switch,       ///< Whether a merged decoder has a past.
  State,        ///< An output gives its next value.
  ContextPast,  ///< An output gives it once, from the context.
  Stored,       ///< It keeps the value that the model stores.
};

struct Port {
  Role role = Role::Stored;
  /// For a state or a past: its first value, and the output that follows it. For a stored value: that.
  ConstantPtr value;
  size_t output = 0;
};

/// A port for each input of the graph.
struct Interface {
  std::vector<Port> ports;
  size_t logits = 0;

  std::optional<size_t> find(Role role) const;
};

/// Nothing unless the model takes tokens and a past, gives logits, and needs nothing else that is unknown.
std::optional<Interface> read_interface(const Network& network);

/// Whether the node's result is made of the elements of this input, among others.
bool passes_on(const Node& node, size_t input);

}  // namespace plumb::decoders
