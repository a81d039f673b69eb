#include "compiler/importers/onnx/onnx_importer.h"

#include <algorithm>
#include <new>

#include "compiler/importers/interface.h"
#include "compiler/importers/onnx/element_type.h"
#include "compiler/importers/onnx/scope.h"
#include "runtime/graph/copy.h"
#include "runtime/ops/shape_rules.h"

namespace plumb {
namespace onnx {
namespace {

/// From this version on, an initializer that is listed as an input is that input's default.
constexpr int64_t first_ir_with_defaults = 4;

TensorInfo declared_info(const ValueInfoProto& declaration) {
  return {std::string(declaration.name), element_type(declaration.element_type).dtype.value_or(DType::UInt8),
          declaration.shape};
}

void count_operators(const GraphProto& graph, std::map<std::string, int64_t>& counts) {
  for (const NodeProto& node : graph.nodes) {
    ++counts[qualified_op(node)];
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph) count_operators(*attribute.graph, counts);
    }
  }
}

/// Builds the network around the model's main graph: its signature, its inputs and what a caller may override.
class ModelImporter {
 public:
  ModelImporter(const ModelProto& model, const SharedBytes& file, const std::string& path)
      : model_(model), state_(model, file, path), scope_(state_, builder_, frame_) {
    frame_.import_opsets(model.opsets);
  }

  Imported run(const ImportOptions& options) {
    network_.name = model_.graph.name;
    state_.custom_kernels = options.custom_kernels;
    for (const ValueInfoProto* input : provided_inputs(model_.graph)) add_input(*input, options);
    check_shapes_name_inputs(options, network_.signature.inputs);
    add_listed_initializers();
    require(!model_.graph.outputs.empty(), "the graph has no outputs");
    const Bindings outputs = scope_.lower(model_.graph);
    for (size_t i = 0; i < outputs.size(); ++i) add_output(model_.graph.outputs[i], outputs[i]);
    settle_overridables();
    if (state_.unsupported.empty()) network_.graph = std::make_shared<Graph>(finished_graph());

    Imported imported{std::move(network_), std::move(state_.unsupported)};
    count_operators(model_.graph, imported.operator_counts);
    for (const FunctionProto& function : model_.functions) count_operators(function.body, imported.operator_counts);
    return imported;
  }

 private:
  /// Reports an input or output that is no tensor of a type that Plumb has.
  bool refuse_unless_native(std::string_view role, const ValueInfoProto& declaration) {
    const ElementType type = element_type(declaration.element_type);
    if (declaration.container.empty() && type.is_native()) return false;
    const std::string what =
        declaration.container.empty() ? format("a {} tensor", type.name) : std::string(declaration.container);
    state_.unsupported.push_back({std::string(role), std::string(declaration.name),
                                  format("it is {}, which is not supported at a model's interface", what)});
    return true;
  }

  void add_input(const ValueInfoProto& declaration, const ImportOptions& options) {
    require(declaration.element_type != 0 || !declaration.container.empty(), "input '{}' has no type",
            declaration.name);
    const TensorInfo& info = network_.signature.inputs.emplace_back(declared_info(declaration));
    if (refuse_unless_native("input", declaration)) return scope_.define(declaration.name, scope_.guess());
    scope_.define(declaration.name, Expr(builder_, graph_.add_input(input_type(info, options))));
  }

  void add_listed_initializers() {
    std::unordered_map<std::string_view, const TensorProto*> initializers;
    for (const TensorProto& initializer : model_.graph.initializers) initializers[initializer.name] = &initializer;
    for (const ValueInfoProto& input : model_.graph.inputs) {
      const auto found = initializers.find(input.name);
      if (found != initializers.end()) add_listed_initializer(input, state_.tensors.get(*found->second));
    }
  }

  void add_listed_initializer(const ValueInfoProto& declaration, const StoredTensor& stored) {
    const TensorInfo info = declared_info(declaration);
    const Type type = declared_type(info);
    std::string reason;
    if (model_.ir_version < first_ir_with_defaults) {
      reason = format("in IR version {} every initializer is a constant", model_.ir_version);
    } else if (!element_type(stored.element_type).is_native()) {
      reason = format("it is a {} tensor", element_type(stored.element_type).name);
    } else if (declaration.element_type != stored.element_type || !fits(type, stored.constant->type())) {
      reason = format("it is declared as {}, but stored as {}", type, stored.constant->type());
    }
    if (!reason.empty()) return network_.fixed_initializers.push_back({info.name, reason});

    Binding binding = Expr(builder_, graph_.add_input(type));
    binding.overridable = static_cast<int>(state_.overridables.size());
    state_.overridables.push_back({&declaration, stored.constant});
    scope_.define(declaration.name, binding);
  }

  void add_output(ValueInfoProto declaration, const Binding& binding) {
    const bool is_tensor = binding.kind == Binding::Kind::Tensor;
    const bool is_untyped = declaration.element_type == 0 && declaration.container.empty();
    TensorInfo& info = network_.signature.outputs.emplace_back(declared_info(declaration));
    if (!is_tensor && declaration.container.empty()) declaration.container = "a sequence or an optional";
    if (binding.foreign_type != 0) declaration.element_type = binding.foreign_type;
    if (is_untyped && is_tensor && binding.foreign_type == 0) {
      info.dtype = binding.values[0].dtype();
    } else if (refuse_unless_native("output", declaration)) {
      return;
    }
    if (binding.guessed) return;
    require(binding.values[0].dtype() == info.dtype, "output '{}' is declared as {}, but the graph computes {}",
            info.name, info.dtype, binding.values[0].dtype());
    graph_.add_output(binding.values[0].id());
  }

  void settle_overridables() {
    for (const Overridable& initializer : state_.overridables) {
      TensorInfo info = declared_info(*initializer.declaration);
      if (initializer.fixed_because.empty()) {
        network_.signature.overridable.push_back(std::move(info));
        network_.defaults.push_back(initializer.stored);
      } else {
        network_.fixed_initializers.push_back({info.name, initializer.fixed_because});
      }
    }
  }

  /// The graph, with constants in place of the initializers that turned out to be fixed.
  Graph finished_graph() {
    if (network_.defaults.size() == state_.overridables.size()) return std::move(graph_);
    Graph result;
    ValueMap map(graph_, result);
    auto input = graph_.inputs().begin();
    for (size_t i = 0; i < network_.signature.inputs.size(); ++i) map.copy_as_input(*input++);
    for (const Overridable& initializer : state_.overridables) {
      if (initializer.fixed_because.empty()) {
        map.copy_as_input(*input++);
      } else {
        map.set(*input++, result.add_constant(initializer.stored));
      }
    }
    for (const Node& node : graph_.nodes()) map.copy_node(node);
    map.copy_outputs();
    return result;
  }

  const ModelProto& model_;
  ModelState state_;
  Graph graph_;
  Builder builder_{graph_};
  Frame frame_;
  Scope scope_;
  Network network_;
};

}  // namespace
}  // namespace onnx

Imported import_onnx(const SharedBytes& file, const std::string& path, const ImportOptions& options) {
  try {
    const onnx::ModelProto model =
        onnx::parse_model({reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()});
    return onnx::ModelImporter(model, file, path).run(options);
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::LimitExceeded, "there is not enough memory to import the model");
  }
}

}  // namespace plumb
