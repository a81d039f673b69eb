#pragma once

#include <span>
#include <string>

#include "plumb/model.h"

namespace plumb {

/// `model`, with the kernels of `plugins` in those custom nodes that lack one. Throws if any is still without.
Model with_plugins(Model model, std::span<const std::string> plugins);

}  // namespace plumb
