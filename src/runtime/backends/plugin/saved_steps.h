#pragma once

// The blob of a plugin's backend: what the plugin saved for each step, under a hash of that step.
// See docs/internals/file-format.md.

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "runtime/plan/backend.h"

namespace plumb::plugin {

/// By `step_key`. The bytes lie in the blob.
using SavedSteps = std::map<uint64_t, std::span<const std::byte>>;

/// A hash of all that a plugin is told of a step: operators, attributes, types, wiring, constants and precision.
uint64_t step_key(const Graph& graph, const StepInfo& step, bool float16);

void append_step(std::vector<std::byte>& blob, uint64_t key, std::span<const std::byte> saved);
/// Nothing if the blob is malformed.
std::optional<SavedSteps> read_steps(std::span<const std::byte> blob);

}  // namespace plumb::plugin
