#include "verify/replay.h"

#include <algorithm>
#include <unordered_set>

#include "core/check.h"
#include "graph/interpreter.h"
#include "ops/reshape.h"
#include "verify/rounding.h"

namespace plumb {

std::vector<Tensor> Replay::run(const ValueIds& results, RoundingNoise* noise) const {
  std::unordered_map<ValueId, Tensor> values = given;
  const auto read = [&](const ValueIds& ids) {
    std::vector<Tensor> tensors(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) {
      if (ids[i] == no_value) continue;
      const auto found = values.find(ids[i]);
      const Constant* constant = graph.constant(ids[i]);
      if (found == values.end() && constant == nullptr)
        fail(ErrorCode::Internal, "the step does not list all its inputs");
      tensors[i] = found != values.end() ? found->second : constant->tensor();
    }
    return tensors;
  };

  // Arithmetic on shapes and constants is folded by the reference kernels themselves, so it has no other rounding.
  std::unordered_set<ValueId> folded;
  const auto is_folded = [&](ValueId id) {
    return id == no_value || graph.constant(id) != nullptr || folded.contains(id);
  };
  for (const NodeId id : nodes) {
    const Node& node = graph.node(id);
    const bool folds =
        node.op.as<ShapeOf>() != nullptr || std::all_of(node.inputs.begin(), node.inputs.end(), is_folded);
    if (folds) folded.insert(node.outputs.begin(), node.outputs.end());
    const std::vector<Tensor> outputs =
        noise == nullptr || folds ? evaluate_node(node, read(node.inputs)) : noise->evaluate(node, read(node.inputs));
    for (size_t i = 0; i < outputs.size(); ++i) values.emplace(node.outputs[i], outputs[i]);
  }
  return read(results);
}

std::vector<Difference> Replay::judge(const ValueIds& results, const std::vector<Tensor>& got,
                                      const Tolerances& tolerances) const {
  std::vector<Variants> variants;
  for (Tensor& wanted : run(results, nullptr)) variants.emplace_back(std::move(wanted));
  std::vector<Difference> differences(got.size());
  for (int trial = 0;; ++trial) {
    for (size_t i = 0; i < got.size(); ++i) differences[i] = variants[i].compare(got[i], tolerances.floats);
    const bool ok = std::all_of(differences.begin(), differences.end(), [](const Difference& one) { return one.ok(); });
    if (ok || trial == tolerances.trials) return differences;
    try {
      RoundingNoise noise(trial, tolerances.floats);
      const std::vector<Tensor> noisy = run(results, &noise);
      for (size_t i = 0; i < got.size(); ++i) variants[i].add(noisy[i]);
    } catch (const Error& error) {
      // Noise that pushes an index out of range explains nothing.
      if (error.code() == ErrorCode::LimitExceeded) throw;
    }
  }
}

}  // namespace plumb
