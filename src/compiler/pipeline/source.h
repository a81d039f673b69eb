#pragma once

// What `verify` and the command need beyond plumb/compiler.h.

#include <string>

#include "compiler/pipeline/model_source.h"
#include "compiler/quantize/workers.h"
#include "plumb/compiler.h"
#include "runtime/graph/network.h"

namespace plumb {

/// `FileInfo::format`, by content. Throws for any other file, and says what it is.
std::string detect_format(const ModelSource& source);

/// Throws if `options` names weights, and none of the files is of a format that takes them.
void check_weights_are_used(const std::vector<ModelSource>& sources, const LoadOptions& options);

/// `load_model` and `inspect`.
Model load_source(const ModelSource& source, const LoadOptions& options);
FileInfo inspect_source(const ModelSource& source, const LoadOptions& options);

/// A source file's network as imported, before any pass. An artifact has only its optimised one.
Network load_unoptimized(const ModelSource& source, const LoadOptions& options = {});

/// The model that `load_model` makes of a source file's network.
Model optimized_model(Network network);

/// `compile`, where `workers` gather the statistics for int8. They see the samples as the source model takes them.
FileInfo compile_with_workers(const std::vector<ModelSource>& sources, const std::string& output,
                              const CompileOptions& options, const quantize::Workers& workers);

}  // namespace plumb
