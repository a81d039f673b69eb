#pragma once

#include <span>

#include "compiler/decoders/probe.h"

namespace plumb::decoders {

/// A mask, in the terms of `CachedAttention`. The tensors are null if there is no need of them.
struct CausalMask {
  int64_t window = 0;
  Tensor sinks;
  Tensor bias;
};

/// Reads the mask of an Attention node in the last probe, and throws unless all the others agree. With `has_sink`, the
/// last key is one of zeros.
CausalMask read_causal_mask(const Node& attention, bool has_sink, std::span<Probe> probes);

/// Whether the node's mask changes nothing in any probe.
bool sees_all_keys(const Node& attention, std::span<Probe> probes);

}  // namespace plumb::decoders
