#pragma once

#include <string>

#include "plumb/session.h"
#include "tools/verify/report.h"

namespace plumb {

/// Throws if a test case there would replace an input, or any file but those of an earlier case.
void check_repro_folder(const std::string& folder);

/// Writes the report's first fault into `folder` as an ONNX test case, with what it gave and the driver's identity.
void write_repro(const std::string& folder, const VerifyReport& report, const SessionOptions& options);

}  // namespace plumb
