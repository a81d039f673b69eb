#pragma once

// What the compiler, `verify` and the command need beyond the public API.

#include <span>
#include <string>
#include <vector>

#include "artifact/blobs.h"
#include "graph/network.h"
#include "plumb/session.h"

namespace plumb {

class Observer;

const Network& network_of(const Model& model);
const BackendBlobs& blobs_of(const Model& model);
/// Takes the graph as it is, optimised or not.
Model make_model(Network network, BackendBlobs blobs = {});

/// Checks positional inputs and appends the defaults that they leave out: the inputs of `network.graph`.
std::vector<Tensor> graph_inputs(const Network& network, std::span<const Tensor> inputs);

/// `Session::run_into`, with `observer` told of every step.
void run_observed(Session& session, std::span<const Tensor> inputs, std::span<Tensor> outputs, Observer& observer);
/// Makes every run draw the random numbers that the reference interpreter does, so that results can be compared.
void repeat_draws(Session& session);
/// A run of a new session that draws those numbers.
std::vector<Tensor> run_repeatably(const Model& model, const SessionOptions& options,
                                   const std::vector<Tensor>& inputs);
/// Cancels each later run as soon as `should_stop` says so. It is asked between steps, on the running thread.
void stop_when(Session& session, std::function<bool()> should_stop);
/// The working memory that the session's plans share.
size_t arena_bytes(const Session& session);

/// The name as `devices()` spells it, if there is such a backend.
std::string canonical_backend_name(const std::string& name);

/// "float32[batch_size,3,?,?]", or "float32[...]" for an unknown rank.
std::string describe_type(const TensorInfo& info);
/// "'image' float32[1,3,240,320], 'sizes' int64[2]".
std::string describe_tensors(std::span<const TensorInfo> infos);

}  // namespace plumb
