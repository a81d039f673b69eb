#include "tools/verify/replay.h"

#include <algorithm>
#include <functional>
#include <unordered_set>

#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/reshape.h"
#include "tools/verify/rounding.h"

namespace plumb {

template <class Value, class Wrap, class Evaluate>
std::vector<Value> Replay::walk(const ValueIds& results, const Wrap& wrap, const Evaluate& evaluate) const {
  std::unordered_map<ValueId, Value> values;
  for (const auto& [id, tensor] : given) values.emplace(id, wrap(tensor));
  const auto read = [&](const ValueIds& ids) {
    std::vector<Value> tensors(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) {
      if (ids[i] == no_value) continue;
      const auto found = values.find(ids[i]);
      const Constant* constant = graph.constant(ids[i]);
      if (found == values.end() && constant == nullptr)
        fail(ErrorCode::Internal, "the step does not list all its inputs");
      tensors[i] = found != values.end() ? found->second : wrap(constant->tensor());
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
    const std::vector<Value> outputs = evaluate(node, read(node.inputs), folds);
    for (size_t i = 0; i < outputs.size(); ++i) values.emplace(node.outputs[i], outputs[i]);
  }
  return read(results);
}

std::vector<Tensor> Replay::run(const ValueIds& results, RoundingNoise* noise) const {
  return walk<Tensor>(results, std::identity(), [&](const Node& node, std::vector<Tensor> inputs, bool is_folded) {
    return noise == nullptr || is_folded ? evaluate_node(node, inputs) : noise->evaluate(node, std::move(inputs));
  });
}

std::vector<Bounded> Replay::run_bounded(const ValueIds& results) const {
  return walk<Bounded>(results, Bounded::given,
                       [](const Node& node, const std::vector<Bounded>& inputs, bool is_folded) {
                         std::vector<Tensor> values(inputs.size());
                         std::transform(inputs.begin(), inputs.end(), values.begin(), std::mem_fn(&Bounded::value));
                         std::vector<Tensor> outputs = evaluate_node(node, values);
                         if (!is_folded) return bound_node(node.op, inputs, std::move(outputs));
                         std::vector<Bounded> constants(outputs.size());
                         std::transform(outputs.begin(), outputs.end(), constants.begin(), Bounded::given);
                         return constants;
                       });
}

Tensor Replay::limits_of(ValueId result, const Bounded& bounded) const {
  return bounded.limits(std::find(exact.begin(), exact.end(), result) != exact.end());
}

bool Replay::is_within_bounds(ValueId result, const Tensor& got) const {
  const Bounded bounded = run_bounded({result}).front();
  const Tensor limits = limits_of(result, bounded);
  if (!limits) return true;
  if (got.shape() != limits.shape()) return false;
  const std::vector<double> values = to_doubles(got);
  const std::vector<double> wanted = to_doubles(bounded.value);
  const std::span<const float> most = limits.values<float>();
  for (size_t i = 0; i < most.size(); ++i) {
    if (distance(values[i], wanted[i]) > most[i]) return false;
  }
  return true;
}

std::vector<Difference> Replay::judge(const ValueIds& results, const std::vector<Tensor>& got,
                                      const Tolerances& tolerances) const {
  std::vector<Variants> variants;
  if (tolerances.floats > 0) {
    // The bounds are those of float32 storage.
    for (Tensor& wanted : run(results, nullptr)) variants.emplace_back(std::move(wanted));
  } else {
    for (const Bounded& wanted : run_bounded(results))
      variants.emplace_back(wanted.value, limits_of(results[variants.size()], wanted));
  }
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
