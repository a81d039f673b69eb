#pragma once

#include <string>
#include <utility>
#include <vector>

#include "plumb/provenance.h"
#include "plumb/signature.h"
#include "runtime/graph/graph.h"

namespace plumb {

/// A stored value that the source lists among its inputs, but that a caller cannot replace.
struct FixedInitializer {
  std::string name;
  std::string reason;

  bool operator==(const FixedInitializer&) const = default;
};

/// Inputs, and the answers that the reference kernels gave for them when the model was compiled. Both are positional.
struct SelfTest {
  std::vector<ConstantPtr> inputs;
  std::vector<ConstantPtr> outputs;

  bool empty() const { return outputs.empty(); }
};

/// State that a session keeps between runs.
struct Variable {
  std::string name;
  ConstantPtr initial;
};

struct Decoder;

/// One named model. Passes take and return only the graph, so none can touch the signature.
struct Network {
  std::string name;
  Signature signature;
  /// Takes `signature.inputs` and then `signature.overridable`, and gives `signature.outputs`, all by position.
  /// Both lists end with `variables`: their values before the run, and after it.
  GraphPtr graph;
  /// One for each of `signature.overridable`.
  std::vector<ConstantPtr> defaults;
  std::vector<FixedInitializer> fixed_initializers;
  /// What explicit options changed in the source's interface, a sentence each.
  std::vector<std::string> interface_changes;
  Provenance provenance;
  std::vector<Variable> variables;
  SelfTest self_test;
  /// Null unless it is a language model that keeps its past.
  std::shared_ptr<const Decoder> decoder;
};

std::vector<Tensor> self_test_inputs(const SelfTest& test);

/// How `outputs` miss the stored answers, or nothing if they are right.
std::optional<std::string> self_test_failure(const Network& network, std::span<const Tensor> outputs, bool in_fp16);

}  // namespace plumb
