#include "runtime/backends/reference/reference_backend.h"

#include <algorithm>

#include "runtime/core/check.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/flops.h"

namespace plumb {
namespace {

constexpr std::string_view backend_name = "reference";

/// The tensors of one run, by value. Constants are not among them.
using Tensors = std::vector<Tensor>;

class ReferenceStep final : public StepView {
 public:
  ReferenceStep(const Graph& graph, NodeId id, const Tensors& tensors) : graph_(graph), tensors_(tensors) {
    const Node& node = graph.node(id);
    info_ = {format("reference.{}", node.op.name()), {id}, {}, node.outputs, count_flops(graph, node)};
    for (const ValueId input : node.inputs) {
      const bool listed = std::find(info_.inputs.begin(), info_.inputs.end(), input) != info_.inputs.end();
      if (input != no_value && graph.constant(input) == nullptr && !listed) info_.inputs.push_back(input);
    }
  }

  std::string_view backend() const override { return backend_name; }
  const Graph& graph() const override { return graph_; }
  const StepInfo& info() const override { return info_; }
  Tensor read(ValueId value) const override { return tensors_.at(value).clone(); }

 private:
  const Graph& graph_;
  const Tensors& tensors_;
  StepInfo info_;
};

class ReferenceProgram final : public Program {
 public:
  explicit ReferenceProgram(GraphPtr graph) : graph_(std::move(graph)), uses_(count_uses(*graph_)) {}

  size_t arena_bytes() const override { return 0; }

  void run(const RunArguments& arguments) override {
    Tensors tensors(graph_->value_count());
    for (size_t i = 0; i < graph_->inputs().size(); ++i) {
      const ValueId input = graph_->inputs()[i];
      const Type& type = graph_->type(input);
      tensors[input] = Tensor::borrow_read_only(type.dtype, *type.shape, arguments.inputs[i]);
    }
    std::vector<int> remaining_uses = uses_;
    for (NodeId id = 0; id < graph_->node_count(); ++id) {
      arguments.check_cancellation();
      run_step(id, tensors, arguments.observer);
      for (const ValueId input : graph_->node(id).inputs) {
        if (input != no_value && --remaining_uses[input] == 0) tensors[input] = {};
      }
    }
    for (size_t i = 0; i < graph_->outputs().size(); ++i) {
      const Tensor& result = tensors[graph_->outputs()[i]];
      std::copy_n(result.bytes(), result.byte_size(), arguments.outputs[i]);
    }
  }

 private:
  void run_step(NodeId id, Tensors& tensors, Observer* observer) const {
    if (observer == nullptr) return evaluate(graph_->node(id), tensors);
    const ReferenceStep step(*graph_, id, tensors);
    observer->before_step(step);
    evaluate(graph_->node(id), tensors);
    observer->after_step(step);
  }

  void evaluate(const Node& node, Tensors& tensors) const {
    std::vector<Tensor> inputs(node.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (node.inputs[i] == no_value) continue;
      const Constant* constant = graph_->constant(node.inputs[i]);
      inputs[i] = constant != nullptr ? constant->tensor() : tensors[node.inputs[i]];
    }
    std::vector<Tensor> outputs = evaluate_node(node, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) tensors[node.outputs[i]] = std::move(outputs[i]);
  }

  GraphPtr graph_;
  std::vector<int> uses_;
};

class ReferenceBackend final : public Backend {
 public:
  std::string_view name() const override { return backend_name; }
  bool on_host() const override { return true; }
  std::optional<std::string> refusal(const Graph& /*graph*/, const Node& /*node*/) const override {
    return std::nullopt;
  }
  std::unique_ptr<Program> compile(GraphPtr partition) override {
    return std::make_unique<ReferenceProgram>(std::move(partition));
  }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace plumb
