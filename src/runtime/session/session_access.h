#pragma once

// What the tools need of a Session beyond the public API.

#include <span>
#include <vector>

#include "plumb/session.h"

namespace plumb {

class Observer;

/// `Session::run_into`, with `observer` told of every step.
void run_observed(Session& session, std::span<const Tensor> inputs, std::span<Tensor> outputs, Observer& observer);
/// As `Executor::note_other_run`.
void note_other_run(Session& session);
/// Makes every run draw the random numbers that the reference interpreter does, so that results can be compared.
void repeat_draws(Session& session);
/// A run of a new session that draws those numbers.
std::vector<Tensor> run_repeatably(const Model& model, const SessionOptions& options,
                                   const std::vector<Tensor>& inputs);
/// Cancels each later run as soon as `should_stop` says so. It is asked between steps, on the running thread.
void stop_when(Session& session, std::function<bool()> should_stop);
/// The working memory that the session's plans share.
size_t arena_bytes(const Session& session);

}  // namespace plumb
