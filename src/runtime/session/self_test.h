#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plumb/session.h"
#include "runtime/graph/network.h"

namespace plumb {

/// Stores `inputs` in the network, with the answers that the reference kernels give.
void add_self_test(Network& network, const NamedTensors& inputs);

std::vector<Tensor> self_test_inputs(const SelfTest& test);

/// How `outputs` miss the stored answers, or nothing if they are right for this precision.
std::optional<std::string> self_test_failure(const Network& network, std::span<const Tensor> outputs,
                                             Precision precision);

/// The device's name and properties, its driver among them, on one line.
std::string driver_identity(const std::string& backend, int device, const std::vector<std::string>& plugins);

/// Runs the self-test's inputs in a new session.
using SelfTestRun = std::function<std::vector<Tensor>(const SessionOptions& options)>;

/// `options` without the leading backends that fail the network's self-test, each of which gets a warning. Throws if
/// none passes.
SessionOptions without_failing_backends(const Network& network, SessionOptions options, const SelfTestRun& run);

}  // namespace plumb
