#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "compiler/importers/import.h"
#include "compiler/importers/tflite/model_def.h"
#include "runtime/platform/mapped_file.h"

namespace plumb::tflite {

/// What all the subgraphs of one import share.
class ModelState {
 public:
  /// Finds the variables of the subgraphs that `entry` may run. Their initial values are still zeros, or null for
  /// a type that only lowering can tell.
  ModelState(const ModelDef& model, int64_t entry, const SharedBytes& file);

  /// Read once, however often its subgraph is lowered.
  const ConstantPtr& stored(const TensorDef& tensor);
  /// The position in `variables` of a tensor that `is_variable`, or of what a VAR_HANDLE names.
  size_t variable_of(const TensorDef& tensor) const { return tensor_variables_.at(&tensor); }
  size_t variable_of(const OperatorDef& handle) const;

  /// Reports an operator once, however often its subgraph is lowered.
  void refuse(const SubgraphDef& graph, const OperatorDef& op, std::string reason);
  /// Counts work in nodes, so that no way of nesting makes an import endless.
  void spend(size_t nodes);

  const ModelDef& model;
  CustomKernels custom_kernels;
  std::vector<Variable> variables;
  std::vector<UnsupportedNode> unsupported;

 private:
  using ResourceName = std::pair<std::string_view, std::string_view>;

  static ResourceName resource_name(const OperatorDef& handle);
  ConstantPtr zeros_like(const TensorDef& tensor);
  void find_variables(const SubgraphDef& graph);

  std::shared_ptr<const void> owner_;
  std::unordered_map<const TensorDef*, ConstantPtr> stored_;
  std::unordered_map<const TensorDef*, size_t> tensor_variables_;
  std::map<ResourceName, size_t> resource_variables_;
  std::unordered_set<const OperatorDef*> refused_;
  size_t spent_ = 0;
  size_t variable_bytes_ = 0;
};

}  // namespace plumb::tflite
