#pragma once

#include <functional>
#include <string>
#include <vector>

#include "plumb/session.h"
#include "runtime/graph/network.h"

namespace plumb {

/// Stores `inputs` in the network, with the answers that the reference kernels give.
void add_self_test(Network& network, const NamedTensors& inputs);

/// The device's name and properties, its driver among them, on one line.
std::string driver_identity(const std::string& backend, int device, const std::vector<std::string>& plugins);

/// Runs the self-test's inputs in a new session.
using SelfTestRun = std::function<std::vector<Tensor>(const SessionOptions& options)>;

/// `options` without the leading backends that fail the network's self-test, each of which gets a warning. Throws if
/// none passes.
SessionOptions without_failing_backends(const Network& network, SessionOptions options, const SelfTestRun& run);

}  // namespace plumb
