#pragma once

#include <stdexcept>
#include <string>

#include "plumb/export.h"

namespace plumb {

enum class ErrorCode {
  InvalidArgument = 1,  ///< An option or an input tensor is wrong.
  InvalidModel = 2,     ///< The model is damaged or contradicts itself.
  Unsupported = 3,      ///< The model is valid, but Plumb cannot run it.
  Io = 4,               ///< A file cannot be read or written.
  LimitExceeded = 5,    ///< A stated limit, or the available memory, is too small.
  Device = 6,           ///< A backend is absent or its device failed.
  Internal = 7,         ///< A fault in Plumb.
  Cancelled = 8,        ///< The caller ended the run.
};

/// The one exception that Plumb throws. Its text names the file, node or tensor at fault.
class PLUMB_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace plumb
