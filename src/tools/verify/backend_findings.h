#pragma once

#include "plumb/session.h"
#include "tools/verify/report.h"

namespace plumb {

/// Adds the cause of a backend's first fault to `report`, or notes on a backend that has none.
void conclude(const BackendReport& backend, Precision precision, VerifyReport& report);

}  // namespace plumb
