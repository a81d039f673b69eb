#pragma once

#include "plumb/session.h"
#include "tools/verify/report.h"

namespace plumb {

/// For a language model with a cache: follows a generator through a prompt and several tokens, beside the model's own
/// graph, which is handed its whole past and which the other checks have judged.
void check_generation(const Model& model, SessionOptions options, VerifyReport& report);

}  // namespace plumb
