#pragma once

#include <memory>

#include "runtime/plan/backend.h"

namespace plumb {

/// Runs every node on its operator's reference kernel, one step each.
std::unique_ptr<Backend> make_reference_backend();

}  // namespace plumb
