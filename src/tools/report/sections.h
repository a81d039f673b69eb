#pragma once

// What several pages show alike.

#include "plumb/signature.h"
#include "tools/measure/profile.h"
#include "tools/report/page.h"

namespace plumb::report {

/// The inputs and outputs of a source and of the model made from it, side by side.
void add_interfaces(Page& page, const Signature& source, const Signature& model,
                    const std::vector<std::string>& changes);
void add_interface(Page& page, const Signature& model);

/// Time per layer, and memory over time.
void add_profile(Page& page, const Profile& profile);

}  // namespace plumb::report
