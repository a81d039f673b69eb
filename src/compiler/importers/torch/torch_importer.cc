#include "compiler/importers/torch/torch_importer.h"

#include <new>

#include "compiler/files/text.h"
#include "compiler/importers/interface.h"
#include "compiler/importers/torch/guards.h"
#include "compiler/importers/torch/scope.h"
#include "compiler/importers/torch/weights.h"

namespace plumb {
namespace torch {
namespace {

TensorInfo declared_info(const std::string& name, const TensorMeta& meta) {
  TensorInfo info{name, meta.type().dtype, std::vector<Dimension>()};
  for (const Size& size : meta.sizes) info.shape->push_back({size.number, symbol_of(size.formula)});
  return info;
}

void count_operators(const FxGraph& graph, std::map<std::string, int64_t>& counts) {
  for (const FxNode& node : graph.nodes) {
    ++counts[node.target];
    for (const auto& input : node.inputs) {
      if (input.second.graph) count_operators(*input.second.graph, counts);
    }
  }
}

class ProgramImporter {
 public:
  /// `changing` names the stored inputs that become variables.
  ProgramImporter(const Program& program, const WeightSource& weights, std::set<std::string> changing)
      : program_(program), weights_(weights), changing_(std::move(changing)), scope_(state_, builder_, program.graph) {}

  Imported run(const ImportOptions& options) {
    const FxGraph& source = program_.graph;
    for (size_t i = 0; i < source.inputs.size(); ++i) {
      // An input that is a Python number or None is part of the graph.
      if (!source.inputs[i].is_named()) continue;
      if (program_.input_roles[i].kind == "user_input") {
        add_input(source.inputs[i].text, options);
      } else if (!changing_.contains(source.inputs[i].text)) {
        add_weight(source.inputs[i].text, program_.input_roles[i]);
      }
    }
    // The variables come after all the caller's inputs.
    for (size_t i = 0; i < source.inputs.size(); ++i) {
      if (changing_.contains(source.inputs[i].text)) add_weight(source.inputs[i].text, program_.input_roles[i]);
    }
    state_.checked_in_signature = add_conditions(program_, network_.signature, state_.unsupported);
    const Exprs outputs = scope_.lower();
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i]) add_output(source.outputs[i], program_.output_roles[i], outputs[i]);
    }
    require(!network_.signature.outputs.empty(), "the program has no outputs");
    for (const auto& [name, path] : variables_) {
      const Expr next = mutations_.contains(path) ? mutations_[path] : scope_.value(name);
      graph_.add_output(
          next.cast(scope_.meta(name).type().dtype).expand({next.ints(*scope_.meta(name).type().shape)}).id());
    }
    if (state_.unsupported.empty()) network_.graph = std::make_shared<Graph>(std::move(graph_));
    Imported imported{std::move(network_), std::move(state_.unsupported)};
    count_operators(source, imported.operator_counts);
    return imported;
  }

  /// After `run`: the stored inputs that the program changes.
  std::set<std::string> changed_inputs() const {
    std::set<std::string> names = state_.written;
    for (size_t i = 0; i < program_.graph.inputs.size(); ++i) {
      if (mutations_.contains(program_.input_roles[i].path)) names.insert(program_.graph.inputs[i].text);
    }
    return names;
  }

 private:
  void refuse_if_complex(const char* role, const std::string& name) {
    if (scope_.meta(name).is_complex)
      state_.unsupported.push_back({role, name, "inputs and outputs cannot be complex; pass torch.view_as_real of it"});
  }

  void add_input(const std::string& name, const ImportOptions& options) {
    const TensorMeta& meta = scope_.meta(name);
    network_.signature.inputs.push_back(declared_info(name, meta));
    if (!meta.dtype || !meta.is_dense) {
      state_.unsupported.push_back({"input", name, "complex128, float8 and sparse tensors are not supported"});
    }
    refuse_if_complex("input", name);
    const Type type = input_type(network_.signature.inputs.back(), options);
    try {
      scope_.define(name, Expr(builder_, graph_.add_input(type)));
    } catch (const Error& error) {
      rethrow_in(format("input '{}'", name), error);
    }
  }

  void add_weight(const std::string& name, const Role& role) {
    if (!scope_.is_used(name) && !changing_.contains(name)) return;
    try {
      const Tensor tensor = weights_(role.path, scope_.meta(name));
      require(Type::of(tensor) == scope_.meta(name).type(), "it is stored as {}, but recorded as {}", tensor,
              scope_.meta(name).type());
      if (!changing_.contains(name)) return scope_.define(name, Expr(builder_, builder_.constant(tensor)), true);
      scope_.define(name, Expr(builder_, graph_.add_input(Type::of(tensor))), true);
      network_.variables.push_back({role.path, std::make_shared<Constant>(tensor)});
      variables_.emplace_back(name, role.path);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unsupported) rethrow_in(format("{} '{}'", role.kind, role.path), error);
      state_.unsupported.push_back({role.kind, role.path, error.what()});
      scope_.define(name, scope_.guess(name));
    }
  }

  void add_output(const Argument& output, const Role& role, Expr value) {
    // A caller's inputs stay as they are.
    if (role.kind == "user_input_mutation") return;
    if (role.kind == "buffer_mutation") return void(mutations_[role.path] = value);
    if (role.kind != "user_output") {
      return state_.unsupported.push_back(
          {role.kind, role.path,
           "the program changes it; call model.eval() before the export, or make the state an input and an output"});
    }
    if (output.is_named()) refuse_if_complex("output", output.text);
    std::vector<TensorInfo>& outputs = network_.signature.outputs;
    outputs.push_back(output.is_named() ? declared_info(output.text, scope_.meta(output.text))
                                        : declared_info(format("output_{}", outputs.size()), {value.dtype()}));
    graph_.add_output(value.id());
  }

  const Program& program_;
  const WeightSource& weights_;
  std::set<std::string> changing_;
  std::vector<std::pair<std::string, std::string>> variables_;  ///< Their names in the graph and in the module.
  std::map<std::string, Expr> mutations_;  ///< What a functional graph gives as its buffers' next values.
  ProgramState state_;
  Graph graph_;
  Builder builder_{graph_};
  Scope scope_;
  Network network_;
};

std::string only_program(const Archive& archive) {
  const std::vector<std::string> names = archive.programs();
  if (archive.has("serialized_exported_program.json") ||
      (!names.empty() && archive.has("data/weights/" + names[0] + ".pt"))) {
    fail(ErrorCode::Unsupported,
         "it keeps its weights in a pickle, as older versions of PyTorch do; save it again with a newer one:\n"
         "  torch.export.save(torch.export.load(\"old.pt2\"), \"model.pt2\")");
  }
  if (names.size() == 1) return names[0];
  fail(ErrorCode::Unsupported, "it holds {}; write one with torch.export.save(program, \"model.pt2\")",
       names.empty() ? "no exported program, as in a package of AOTInductor's machine code"
                     : "several exported programs");
}

Imported import_archive(const Archive& archive, const ImportOptions& options) {
  const std::string name = only_program(archive);
  if (archive.has("byteorder")) {
    const Tensor order = archive.read("byteorder");
    if (as_text({order.bytes(), order.byte_size()}) == "big") {
      fail(ErrorCode::Unsupported, "it was saved on a big-endian machine; save it on a little-endian one");
    }
  }
  const Tensor json = archive.read("models/" + name + ".json");
  const Program program = parse_program({json.bytes(), json.byte_size()});
  Weights weights(archive, name);
  return import_program(
      program, [&](const std::string& path, const TensorMeta&) { return weights.get(path); }, options);
}

}  // namespace

Imported import_program(const Program& program, const WeightSource& weights, const ImportOptions& options) {
  // Constants are folded as they are met, so those that turn out to change need a second pass.
  ProgramImporter first(program, weights, {});
  Imported imported = first.run(options);
  std::set<std::string> changing = first.changed_inputs();
  return changing.empty() ? std::move(imported) : ProgramImporter(program, weights, std::move(changing)).run(options);
}

}  // namespace torch

bool looks_like_pt2(std::span<const std::byte> bytes) {
  constexpr size_t searched_bytes = 1 << 20;
  const std::string_view file = as_text(bytes);
  if (!file.starts_with("PK\3\4")) return false;
  // A zip file names its first member near its start, and all of them at its end.
  const std::string_view start = file.substr(0, 1024);
  const std::string_view end = file.substr(file.size() - std::min(file.size(), searched_bytes));
  return start.find("/data/weights/") != std::string_view::npos ||
         end.find("archive_format") != std::string_view::npos ||
         end.find("serialized_exported_program.json") != std::string_view::npos;
}

Imported import_pt2(std::span<const std::byte> bytes, const ImportOptions& options) {
  try {
    return torch::import_archive(torch::Archive(bytes), options);
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::LimitExceeded, "there is not enough memory to import the model");
  }
}

}  // namespace plumb
