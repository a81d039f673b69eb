#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/passes/demand.h"
#include "runtime/session/step_label.h"
#include "tools/verify/replay.h"

namespace plumb {

/// Every tensor of one run of a source graph on the reference kernels. The branches that its Ifs took are inlined, so
/// their tensors are known too.
class Truth {
 public:
  /// The tensors that a plan has produced so far, by the value that each stands for.
  using Observed = std::unordered_map<ValueId, Tensor>;

  Truth(const Graph& graph, std::span<const Tensor> inputs);

  /// The value that has this source name. `no_value` if none has, or several different ones.
  ValueId find(const std::string& name) const;
  /// As `find`, but where the graph holds the tensor in another layout, a new value that has the source's.
  ValueId find_in_source_layout(const std::string& name);
  /// Computes one more value, which has no name.
  ValueId add(const Op& op, const ValueIds& inputs) { return run_node({op}, inputs).front(); }
  /// The same graph in another run. `tensors` has all its values but the constants.
  Truth with_tensors(Observed tensors) const;
  Tensor source_tensor(const std::string& name) const;
  /// All that `find` knows, in the order in which they are computed.
  std::vector<std::string> names() const;
  /// A source name of the value, or failing that of the nearest value before it.
  std::string name_of(ValueId value) const;
  const Graph& graph() const { return flat_; }
  ValueId output(size_t position) const { return flat_.outputs()[position]; }
  Tensor tensor(ValueId value) const;
  /// Lays out a tensor that stands for the source tensor `name` as the value `find(name)` is.
  Tensor from_source_layout(const Tensor& tensor, const std::string& name) const;

  /// Whether the value reaches a rounding or a comparison, so that a plan must keep what is exact in it.
  bool must_stay_exact(ValueId value) const;
  /// Computes `values` as the source does, but from the nearest tensors that were observed before them.
  Replay replay(const ValueIds& values, const Observed& observed) const;

 private:
  struct Named {
    ValueId value = no_value;
    Ints permutation;
  };

  ValueIds run_graph(const Graph& graph, const ValueIds& inputs);
  ValueIds run_node(const Node& node, const ValueIds& inputs);
  void name(ValueId value, const std::vector<SourceTensor>& sources);

  Graph flat_;
  std::vector<passes::Demand> demands_;
  std::unordered_map<ValueId, Tensor> tensors_;  ///< Constants aside.
  std::unordered_map<std::string, Named> names_;
};

}  // namespace plumb
