#pragma once

// In the compiler library.

#include <string>
#include <vector>

#include "plumb/compiler.h"

namespace plumb {

struct VerifyOptions {
  /// The source that an artifact must equal. Without it, the truth is the file's own graph.
  std::string against;
  /// Without them, those of a stored self-test are used, or else random ones.
  NamedTensors inputs;
  LoadOptions load;
  /// Each of its backends is checked by itself. None stands for all that are present, except the reference.
  SessionOptions session = {.backends = {}};
};

struct Finding {
  std::string kind;
  std::string tensor;
  std::string message;
  std::string fix;
  std::vector<std::string> affects;  ///< For a cause before the compared tensors, those that it explains.
  std::string cause;                 ///< Tells the causes of one kind apart, such as "bgr". May be empty.
  std::string op;                    ///< The operator at fault, if one is.
};

struct Verification {
  bool ok = false;
  std::vector<Finding> findings;
  std::vector<std::string> interface_changes;
  /// What a reader should know that is no failure.
  std::vector<std::string> notes;
  /// The document that `plumb verify --json` prints, with a row for each step.
  std::string json;
};

/// Runs the plan that ships, and finds the first step that is wrong. It throws only if it cannot check the model.
PLUMB_API Verification verify(const std::string& path, const VerifyOptions& options = {});

}  // namespace plumb
