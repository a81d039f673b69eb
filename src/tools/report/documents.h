#pragma once

// The JSON documents that the command prints and the Python package returns. Scripts rely on every key.

#include <optional>
#include <vector>

#include "compiler/files/json_fwd.h"
#include "plumb/compiler.h"
#include "plumb/devices.h"
#include "runtime/session/step_label.h"

namespace plumb {
struct VerifyReport;
}

namespace plumb::report {

Json model_json(const ModelInfo& model);
Json file_json(const FileInfo& file);
Json int8_json(const Int8Report& report);
Json verify_json(const VerifyReport& report);
Json devices_json(const std::vector<BackendInfo>& backends);
/// An object to which a command adds what it found out about the step.
Json step_json(const StepLabel& step);

/// The bytes of the whole tensor, then of one step along each axis. Absent where a free dimension decides it.
std::vector<std::optional<int64_t>> byte_extents(const TensorInfo& info);

}  // namespace plumb::report
