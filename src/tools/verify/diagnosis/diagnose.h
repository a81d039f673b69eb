#pragma once

#include <span>

#include "compiler/files/image_input.h"
#include "runtime/graph/network.h"
#include "tools/verify/diagnosis/dumps.h"
#include "tools/verify/report.h"

namespace plumb {

/// Compares the tensors of one run elsewhere with the true ones, and adds the rows and their causes to `report`.
/// A finding that the report already has from an earlier run is not repeated.
void diagnose(const Network& source, std::span<const Tensor> inputs, const Dumps& dumps, const ImageOptions& image,
              VerifyReport& report);

}  // namespace plumb
