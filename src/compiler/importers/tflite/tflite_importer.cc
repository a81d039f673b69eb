#include "compiler/importers/tflite/tflite_importer.h"

#include <algorithm>
#include <new>

#include "compiler/importers/interface.h"
#include "compiler/importers/tflite/operator_table.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/control_flow.h"
#include "runtime/ops/shape_rules.h"

namespace plumb {
namespace tflite {
namespace {

TensorInfo declared_info(const TensorDef& tensor) {
  TensorInfo info{tensor.name, tensor.dtype(), std::vector<Dimension>()};
  for (const int64_t extent : tensor.shape) info.shape->push_back({extent});
  if (!tensor.is_quantized()) return info;
  info.quantization = {tensor.scales,
                       {tensor.zero_points.begin(), tensor.zero_points.end()},
                       tensor.scales.size() > 1 ? std::optional(tensor.quantized_axis) : std::nullopt};
  return info;
}

/// A name that another tensor of the list has is left out, so that each name means one tensor.
void add_signature_names(const std::vector<SignatureDef::Entry>& entries, const Ints& tensors,
                         std::vector<TensorInfo>& infos) {
  std::unordered_set<std::string_view> taken;
  for (const TensorInfo& info : infos) taken.insert(info.name);
  std::unordered_map<int64_t, std::string_view> names;
  for (const SignatureDef::Entry& entry : entries) {
    if (taken.insert(entry.name).second) names.emplace(entry.tensor, entry.name);
  }
  for (size_t i = 0; i < infos.size(); ++i) infos[i].signature_name = names[tensors[i]];
}

/// Builds the network around one subgraph: its signature, its inputs and its variables.
class ModelImporter {
 public:
  /// With `free_variables`, a variable may change its extents from run to run.
  ModelImporter(const ModelDef& model, int64_t entry, const SharedBytes& file, bool free_variables)
      : entry_(entry), main_(model.subgraphs[entry]), state_(model, entry, file), free_variables_(free_variables) {}

  Imported run(const ImportOptions& options) {
    require(!main_.outputs.empty(), "the graph has no outputs");
    state_.custom_kernels = options.custom_kernels;
    Bindings inputs;
    for (const int64_t input : main_.inputs) inputs.emplace_back(add_input(main_.tensors[input], options));
    check_shapes_name_inputs(options, network_.signature.inputs);
    initialize_variables();
    Exprs variables = add_variable_inputs();
    const Bindings outputs = Scope(state_, main_, builder_, variables).lower(inputs);
    Imported imported;
    survey(imported.operator_counts);
    for (size_t i = 0; i < outputs.size(); ++i) add_output(main_.tensors[main_.outputs[i]], outputs[i].value);
    add_variable_outputs(variables);
    name_by_signature();
    if (state_.unsupported.empty()) network_.graph = graph_;
    imported.network = std::move(network_);
    imported.unsupported = std::move(state_.unsupported);
    return imported;
  }

  bool variables_change_shape() const { return variables_change_shape_; }

 private:
  void refuse_unless_native(std::string_view role, const TensorDef& tensor) {
    if (tensor.element.kind == ElementType::Kind::Native) return;
    state_.unsupported.push_back(
        {std::string(role), tensor.name,
         format("it is a {} tensor, which is not supported at a model's interface", tensor.element.name)});
  }

  Expr add_input(const TensorDef& tensor, const ImportOptions& options) {
    refuse_unless_native("input", tensor);
    TensorInfo& info = network_.signature.inputs.emplace_back(declared_info(tensor));
    resize_input(info, options, network_.interface_changes);
    return {builder_, graph_->add_input(input_type(info, options))};
  }

  void add_output(const TensorDef& tensor, Expr value) {
    refuse_unless_native("output", tensor);
    TensorInfo& info = network_.signature.outputs.emplace_back(declared_info(tensor));
    if (!state_.unsupported.empty()) return;
    require(value.dtype() == info.dtype, "output '{}' is declared as {}, but the graph computes {}", info.name,
            info.dtype, value.dtype());
    graph_->add_output(value.id());
    // LiteRT computes every shape anew, so a stored one may be stale. Old converters leave that of a custom operator's
    // output empty, which is also how they write a scalar.
    const Type computed = value.type();
    if (tensor.has_rank && fits(tensor.type(), computed)) return;
    if (!computed.shape) return info.shape.reset();
    info.shape->clear();
    for (const int64_t extent : *computed.shape) info.shape->push_back({extent});
  }

  /// Runs the subgraphs of CALL_ONCE, whose work belongs to a reset and not to a run.
  void initialize_variables() {
    Graph graph;
    Builder builder(graph);
    Exprs values;
    for (const Variable& variable : state_.variables) {
      values.push_back(variable.initial ? Expr(builder, graph.add_constant(variable.initial)) : Expr());
    }
    for (const OperatorDef& op : main_.operators) {
      if (op.is_custom || op.op != "CALL_ONCE") continue;
      Scope(state_, state_.model.subgraphs[op.callees[0]], builder, values).lower({});
      const auto is_endless = [](const Node& node) {
        return node.op.as<Loop>() != nullptr || node.op.as<If>() != nullptr;
      };
      if (std::any_of(graph.nodes().begin(), graph.nodes().end(), is_endless)) {
        state_.refuse(main_, op, "variables that are initialised under IF or WHILE are not supported");
      }
    }
    for (const Expr& value : values) graph.add_output(value ? value.id() : builder.scalar(DType::Float32, 0));
    const std::vector<Tensor> results = state_.unsupported.empty() ? interpret(graph, {}) : std::vector<Tensor>();
    for (size_t i = 0; i < values.size(); ++i) {
      ConstantPtr& initial = state_.variables[i].initial;
      if (!results.empty()) initial = std::make_shared<Constant>(results[i]);
      if (!initial) initial = std::make_shared<Constant>(Tensor::scalar(0.0F));
    }
  }

  Exprs add_variable_inputs() {
    Exprs values;
    for (const Variable& variable : state_.variables) {
      Type type = variable.initial->type();
      if (free_variables_) type = Type::of_rank(type.dtype, type.rank());
      values.emplace_back(builder_, graph_->add_input(type));
    }
    return values;
  }

  void add_variable_outputs(const Exprs& values) {
    if (!state_.unsupported.empty()) return;
    for (size_t i = 0; i < values.size(); ++i) {
      const Variable& variable = state_.variables[i];
      const Type& before = variable.initial->type();
      const Type after = values[i].type();
      require(after.dtype == before.dtype && (!after.shape || after.rank() == before.rank()),
              "variable '{}' starts as {}, but is given {}", variable.name, before, after);
      variables_change_shape_ = variables_change_shape_ || after != before;
      graph_->add_output(values[i].id());
    }
    network_.variables = state_.variables;
  }

  void name_by_signature() {
    for (const SignatureDef& signature : state_.model.signatures) {
      if (signature.subgraph != entry_) continue;
      add_signature_names(signature.inputs, main_.inputs, network_.signature.inputs);
      return add_signature_names(signature.outputs, main_.outputs, network_.signature.outputs);
    }
  }

  /// Also finds the unsupported operators in subgraphs that lowering did not reach.
  void survey(std::map<std::string, int64_t>& counts) {
    for (const SubgraphDef* graph : state_.model.reachable_from(entry_)) {
      for (const OperatorDef& op : graph->operators) {
        ++counts[std::string(op.op)];
        if (std::string reason = refusal_of(state_, *graph, op); !reason.empty())
          state_.refuse(*graph, op, std::move(reason));
      }
    }
  }

  int64_t entry_;
  const SubgraphDef& main_;
  ModelState state_;
  bool free_variables_;
  bool variables_change_shape_ = false;
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  Builder builder_{*graph_};
  Network network_;
};

Imported import_subgraph(const ModelDef& model, int64_t entry, const SharedBytes& file, const ImportOptions& options) {
  ModelImporter importer(model, entry, file, false);
  Imported imported = importer.run(options);
  return importer.variables_change_shape() ? ModelImporter(model, entry, file, true).run(options) : imported;
}

}  // namespace
}  // namespace tflite

bool looks_like_tflite(std::span<const std::byte> bytes) {
  return bytes.size() >= 8 && std::memcmp(bytes.data() + 4, "TFL3", 4) == 0;
}

std::vector<std::string> tflite_model_names(std::span<const std::byte> bytes) {
  std::vector<std::string> names;
  const tflite::ModelDef model = tflite::parse_model(bytes);
  if (model.signatures.size() < 2) return names;
  // What LiteRT runs by default comes first.
  for (const tflite::SignatureDef& signature : model.signatures) {
    names.insert(signature.subgraph == 0 ? names.begin() : names.end(), signature.key);
  }
  return names;
}

Imported import_tflite(const SharedBytes& file, const ImportOptions& options, const std::string& name) {
  try {
    tflite::ModelDef model = tflite::parse_model(file.bytes);
    if (!name.empty()) std::erase_if(model.signatures, [&](const auto& signature) { return signature.key != name; });
    const int64_t entry = name.empty() || model.signatures.empty() ? 0 : model.signatures[0].subgraph;
    return tflite::import_subgraph(model, entry, file, options);
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::LimitExceeded, "there is not enough memory to import the model");
  }
}

}  // namespace plumb
