#pragma once

// What the tools need of a Generator beyond the public API.

#include "plumb/generator.h"

namespace plumb {

class Observer;

struct GeneratorAccess {
  /// Tells `observer`, unless it is null, of the steps of all later runs.
  static void observe(Generator& generator, Observer* observer);
  /// Runs the decoder's step.
  static Session& session(Generator& generator);
  /// Of the latest step. Where the past is in caches, running it again changes nothing.
  static std::span<const Tensor> step_inputs(Generator& generator);
};

}  // namespace plumb
