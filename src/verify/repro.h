#pragma once

#include <string>

#include "plumb/session.h"
#include "verify/report.h"

namespace plumb {

/// Writes the report's first fault into `folder` as an ONNX test case, with what it gave and the driver's identity.
void write_repro(const std::string& folder, const VerifyReport& report, const SessionOptions& options);

}  // namespace plumb
