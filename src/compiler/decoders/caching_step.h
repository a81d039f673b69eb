#pragma once

#include "runtime/graph/decoder.h"

namespace plumb::decoders {

/// The copying decoder with its past in caches, and its position as data, so that one plan serves every position.
/// Throws, with the reason, if the graph does not allow that.
Decoder caching_decoder(const Decoder& copying);

}  // namespace plumb::decoders
