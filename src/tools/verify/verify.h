#pragma once

#include <span>
#include <string>

#include "compiler/pipeline/model_source.h"
#include "plumb/compiler.h"
#include "plumb/session.h"
#include "runtime/graph/network.h"
#include "tools/verify/report.h"

namespace plumb {

/// A model as it ships, and the network whose interface and values are the truth.
struct Subject {
  Model model;
  Network source;
  /// Why the artifact's weights fail their hash, or empty.
  std::string damage;
  /// Whether `source` is an artifact's graph, which has been through the passes.
  bool source_is_optimized = false;
};

/// The entry of `Provenance::options` for an artifact that holds a source's graph before any pass.
constexpr std::pair<const char*, const char*> unoptimized_mark = {"passes", "none"};

/// If `against` is an empty path, the truth is the file's own graph: for a source file, as it was before any pass.
Subject load_subject(const ModelSource& model, const ModelSource& against, const LoadOptions& options);

struct CheckOptions {
  /// Each of its backends is checked by itself. An empty list means all that are present, except the reference.
  SessionOptions session;
  bool made_up_inputs = false;
};

/// For a caller that gives none: the inputs of the stored self-test, or else random ones.
struct DefaultInputs {
  std::vector<Tensor> tensors;
  bool are_random = false;
};
DefaultInputs default_inputs(const Model& model);

/// Checks the interface, each backend's steps, and a stored self-test. `given` are the inputs by position, as the
/// model takes them; a quantised one may hold real numbers.
VerifyReport verify(const Subject& subject, std::span<const Tensor> given, const CheckOptions& options);

}  // namespace plumb
