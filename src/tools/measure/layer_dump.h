#pragma once

#include <string>
#include <vector>

#include "plumb/session.h"

namespace plumb {

/// Runs the session once, and writes every tensor that has a source name to `folder`, in the source's layout.
/// `index.json` maps names to files, and `layers.json` tells how each was had. Those of `source_names` that the plan
/// lacks are listed there as folded. Returns the model's outputs.
std::vector<Tensor> dump_layers(Session& session, const std::vector<Tensor>& inputs, const std::string& folder,
                                const std::vector<std::string>& source_names);

}  // namespace plumb
