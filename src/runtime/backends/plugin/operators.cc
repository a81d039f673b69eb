#include "runtime/backends/plugin/operators.h"

#include "runtime/backends/plugin/views.h"
#include "runtime/core/check.h"
#include "runtime/graph/copy.h"
#include "runtime/ops/control_flow.h"
#include "runtime/ops/custom.h"

namespace plumb::plugin {
namespace {

Type type_from(const plumb_plugin_type& given) {
  require(0 <= given.dtype && given.dtype < dtype_count && -1 <= given.rank && given.rank <= PLUMB_PLUGIN_MAX_RANK,
          "its plugin gives an output no valid element type or rank");
  Type type{static_cast<DType>(given.dtype), std::nullopt};
  if (given.rank < 0) return type;
  type.shape.emplace(given.shape, given.shape + given.rank);
  for (const int64_t extent : *type.shape) require(extent >= unknown_dim, "its plugin gives the extent {}", extent);
  return type;
}

class PluginKernel final : public CustomKernel {
 public:
  explicit PluginKernel(const plumb_plugin_operator& table) : table_(table) {}

  Types infer(const Custom& op, const Operands& in, size_t output_count) const override {
    Views views;
    TensorViews inputs;
    for (size_t i = 0; i < in.size(); ++i) inputs.push_back(in.has(i) ? views.tensor(in[i], in.value(i)) : nullptr);
    plumb_plugin_node* node = views.node(op, inputs, {});
    node->output_count = output_count;
    node->outputs = nullptr;
    // No element type has this number, so an output that the plugin forgets is an error.
    std::vector<plumb_plugin_type> given(output_count, {.dtype = -1});
    if (const char* reason = table_.infer(node, given.data()))
      fail(ErrorCode::InvalidModel, "its plugin refuses it: {}", reason);
    Types types;
    for (const plumb_plugin_type& type : given) types.push_back(type_from(type));
    return types;
  }

  void run(const Custom& op, const Inputs& in, Outputs out) const override {
    Views views;
    TensorViews inputs;
    for (const Tensor& input : in.all()) inputs.push_back(input ? views.tensor(Type::of(input), &input) : nullptr);
    TensorViews outputs;
    std::vector<void*> buffers;
    for (Tensor& output : out) {
      outputs.push_back(views.tensor(Type::of(output), nullptr));
      buffers.push_back(output.bytes());
    }
    if (const char* reason = table_.run(views.node(op, inputs, outputs), buffers.data()))
      fail(ErrorCode::InvalidArgument, "its plugin fails: {}", reason);
  }

 private:
  plumb_plugin_operator table_;
};

bool lacks_kernel(const Graph& graph);

bool lacks_kernel(const Op& op) {
  if (const auto* choice = op.as<If>()) return lacks_kernel(*choice->then_branch) || lacks_kernel(*choice->else_branch);
  if (const auto* loop = op.as<Loop>()) return lacks_kernel(*loop->body);
  return op.as<Custom>() != nullptr && !op.as<Custom>()->kernel;
}

bool lacks_kernel(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    if (lacks_kernel(node.op)) return true;
  }
  return false;
}

class KernelBinder final : public FieldVisitor {
 public:
  explicit KernelBinder(const Kernels& kernels) : kernels_(kernels) {}

  Op bound(const Op& op) {
    if (op.as<Custom>() == nullptr) return op.visit(*this);
    Custom custom = *op.as<Custom>();
    const auto found = kernels_.find(custom.source_op);
    if (found == kernels_.end()) custom.fail_as_missing();
    custom.kernel = found->second;
    return custom;
  }

 private:
  void graph(std::string_view /*name*/, GraphPtr& value) override { value = with_kernels(value, kernels_); }

  const Kernels& kernels_;
};

}  // namespace

Kernels kernels_of(const Plugins& plugins) {
  Kernels kernels;
  for (const plumb_plugin_operator& op : plugins.operators) kernels[op.name] = std::make_shared<PluginKernel>(op);
  return kernels;
}

GraphPtr with_kernels(const GraphPtr& graph, const Kernels& kernels) {
  if (!lacks_kernel(*graph)) return graph;
  auto copy = std::make_shared<Graph>();
  ValueMap map(*graph, *copy);
  for (const ValueId input : graph->inputs()) map.copy_as_input(input);
  for (Node node : graph->nodes()) {
    if (lacks_kernel(node.op)) node.op = KernelBinder(kernels).bound(node.op);
    map.copy_node(node);
  }
  map.copy_outputs();
  return copy;
}

}  // namespace plumb::plugin
