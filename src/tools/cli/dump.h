#pragma once

#include "plumb/session.h"
#include "tools/command/options.h"

namespace plumb::cli {

/// Runs the session once, and with `--dump` writes every layer's tensors. Returns the model's outputs.
std::vector<Tensor> run_and_dump(const Options& options, Session& session, const std::vector<Tensor>& inputs);

}  // namespace plumb::cli
