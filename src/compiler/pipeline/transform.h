#pragma once

#include <set>
#include <string>

#include "compiler/quantize/workers.h"
#include "plumb/compiler.h"
#include "runtime/graph/network.h"

namespace plumb {

/// Tells `options.on_warning`, if there is one.
void warn(const CompileOptions& options, const std::string& message);

/// Whether any option asks for more than optimisation.
bool transforms(const CompileOptions& options);

/// Cuts, quantises and adds preprocessing, as the options ask. It keeps the layout.
/// Adds to `stripped` those of `options.strip_nodes` that removed a node.
Network transform(Network network, const CompileOptions& options, const quantize::Workers& workers,
                  std::set<std::string>& stripped);

/// The bytes of an ONNX file. Variables become inputs and outputs, with a warning.
std::string onnx_bytes(Network network, const CompileOptions& options);

}  // namespace plumb
