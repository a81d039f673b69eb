#pragma once

#include <optional>
#include <string>

#include "plumb/model.h"
#include "runtime/graph/network.h"
#include "tools/measure/profile.h"
#include "tools/measure/timing.h"
#include "tools/verify/report.h"

namespace plumb::report {

void write_verify_page(const std::string& path, const Model& model, const Network& source, const VerifyReport& result,
                       const std::optional<Profile>& profile);

/// `setting` is a sentence on where and how the model ran.
void write_bench_page(const std::string& path, const Model& model, const Timing& timing, const std::string& setting,
                      const Profile& profile);

}  // namespace plumb::report
