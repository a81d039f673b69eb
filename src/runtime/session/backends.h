#pragma once

#include <memory>
#include <string>
#include <vector>

#include "plumb/devices.h"
#include "plumb/session.h"
#include "runtime/plan/backend.h"
#include "runtime/session/resources.h"

namespace plumb {

/// What a session's options come to on this machine.
struct BackendChoice {
  std::vector<std::unique_ptr<Backend>> backends;  ///< In order of preference.
  int threads = 1;
  std::string isa;
  std::vector<std::string> warnings;
};

/// The name as `devices()` spells it, if there is such a backend.
std::string canonical_backend_name(const std::string& name);

/// "fp32" or "fp16", in any letter case.
Precision parse_precision(const std::string& word);

/// Whether a backend adds and multiplies in fp16 under these options, rather than only keep values so.
bool sums_in_fp16(const std::string& backend, const SessionOptions& options);

/// One entry of `devices`, which loads no other backend's driver. Throws for an unknown name.
BackendInfo describe_backend(const std::string& name, const std::vector<std::string>& plugins);

/// The listed backends that a session would not skip, by their canonical names.
std::vector<std::string> serving_backends(const SessionOptions& options);

/// Throws for an unknown one among `options.backends`, with the nearest valid name.
void check_backend_names(const SessionOptions& options);

/// Throws for a wrong option, and if none of the listed backends is present.
BackendChoice choose_backends(const SessionOptions& options, Resources& resources);
/// With threads and devices of their own.
BackendChoice choose_backends(const SessionOptions& options);

/// Throws for a number out of range.
void check_thread_count(int threads);

}  // namespace plumb
