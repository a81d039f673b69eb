#pragma once

#include <map>
#include <memory>
#include <string>

#include "runtime/graph/network.h"

namespace plumb {

/// Null unless `network` is a language model that keeps its past. It never fails for a model that runs as it is.
std::shared_ptr<const Decoder> find_decoder(const Network& network);

/// The same without caches, which follows the source node for node.
std::shared_ptr<const Decoder> find_copying_decoder(const Network& network);

/// For such a model: inputs of a first step of a few tokens, which fit one another. Otherwise nothing.
std::map<std::string, Tensor> first_step_inputs(const Network& network);

}  // namespace plumb
