#pragma once

#include <vector>

#include "compiler/pipeline/formats.h"
#include "plumb/compiler.h"

namespace plumb {

/// One model of a file: the one that `options` names, or the only one. A source file's is not optimised.
/// Shapes for inputs that the model lacks are passed over, since they may be meant for another model.
Imported read_model(const ModelFile& file, const LoadOptions& options);

/// As `read_model`, but all of a file's models if `options` names none.
std::vector<Imported> read_models(const ModelFile& file, const LoadOptions& options);

/// The network, or one error that lists everything unsupported in it.
Network supported_network(Imported imported);

/// The core operators of a graph and its subgraphs.
std::map<std::string, int64_t> count_operators(const Graph& graph);

}  // namespace plumb
