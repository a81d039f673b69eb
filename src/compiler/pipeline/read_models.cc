#include "compiler/pipeline/read_models.h"

#include <algorithm>

#include "compiler/importers/interface.h"
#include "compiler/pipeline/fixed_shapes.h"
#include "compiler/pipeline/paths.h"
#include "compiler/pipeline/states.h"
#include "plumb/version.h"
#include "runtime/artifact/hash.h"
#include "runtime/artifact/reader.h"
#include "runtime/backends/plugin/operators.h"
#include "runtime/core/check.h"
#include "runtime/core/text.h"
#include "runtime/ops/custom.h"

namespace plumb {
namespace {

class OperatorCounter final : public FieldVisitor {
 public:
  void count(const Graph& counted) {
    for (const Node& node : counted.nodes()) {
      const auto* custom = node.op.as<Custom>();
      ++counts[custom != nullptr ? custom->source_op : std::string(node.op.name())];
      node.op.visit(*this);
    }
  }

  std::map<std::string, int64_t> counts;

 private:
  void graph(std::string_view /*name*/, GraphPtr& value) override { count(*value); }
};

Signature resized(Signature signature, const LoadOptions& options) {
  std::vector<std::string> changes;
  for (TensorInfo& input : signature.inputs) {
    for (const auto& [name, shape] : options.input_shapes) {
      if (input.is_called(name)) resize_input(input, {{{input.name, shape}}}, changes);
    }
  }
  return signature;
}

Imported read_source(const ModelFile& file, const LoadOptions& options) {
  std::vector<std::string> names = file.model_names();
  const bool holds_several = !names.empty();
  if (!holds_several) names = {file.path().empty() ? "model" : stem_of(file.path())};
  const std::string name = options.model_name.empty() ? names.front() : options.model_name;
  if (std::find(names.begin(), names.end(), name) == names.end()) {
    fail(ErrorCode::InvalidArgument, "it has no model named '{}', only {}", name, quoted_list(names));
  }
  const std::string picked = holds_several ? name : "";
  const CustomKernels kernels = plugin::kernels_of(plugin::load_plugins(options.plugins));
  Imported imported = file.import({{}, options.weights, kernels}, picked);
  // Checking the shapes takes the signature, so an importer only ever gets those that fit.
  const Signature& declared = imported.network.signature;
  const InputShapes shapes =
      shapes_for(file.resizes_inputs() ? resized(declared, options) : declared, options.input_shapes);
  if (!shapes.empty()) {
    imported = {};
    imported = file.import({shapes, options.weights, kernels}, picked);
  }
  imported.network.name = name;
  imported.network.provenance = {file_name_of(file.path()), std::string(file.format()), fingerprint(file.content()),
                                 std::string(version()), std::move(imported.network.provenance.options)};
  fix_shapes(imported.network, shapes);
  keep_states(imported.network, options.states);
  return imported;
}

Imported read_stored(const ArtifactReader& reader, const std::string& name, const LoadOptions& options) {
  Network network = reader.network(name);
  const CustomKernels kernels = plugin::kernels_of(plugin::load_plugins(options.plugins));
  // Otherwise the model still opens, and a session may bring the kernels.
  if (!kernels.empty()) network.graph = plugin::with_kernels(network.graph, kernels);
  fix_shapes(network, shapes_for(network.signature, options.input_shapes));
  keep_states(network, options.states);
  return {std::move(network), {}, {}};
}

/// A line for each operator and reason, with its nodes.
std::string list_unsupported(const std::vector<UnsupportedNode>& nodes) {
  constexpr size_t most_names = 10;
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> groups;
  for (const UnsupportedNode& node : nodes) groups[{node.op, node.reason}].push_back(node.node);
  std::string list;
  for (const auto& [kind, names] : groups) {
    const size_t shown = std::min(names.size(), most_names);
    const std::string others = names.size() > shown ? format(" and {} more", names.size() - shown) : "";
    list += format("\n  {} in {} {}{}: {}", kind.first, names.size() == 1 ? "node" : "nodes",
                   quoted_list(std::span(names).first(shown)), others, kind.second);
  }
  return list;
}

}  // namespace

Imported read_model(const ModelFile& file, const LoadOptions& options) {
  if (!file.is_artifact()) return read_source(file, options);
  return read_stored(file.artifact(), options.model_name, options);
}

std::vector<Imported> read_models(const ModelFile& file, const LoadOptions& options) {
  std::vector<Imported> models;
  if (!file.is_artifact() && options.model_name.empty()) {
    LoadOptions one = options;
    for (const std::string& name : file.model_names()) {
      one.model_name = name;
      models.push_back(read_source(file, one));
    }
    if (!models.empty()) return models;
  }
  if (!file.is_artifact() || !options.model_name.empty()) {
    models.push_back(read_model(file, options));
    return models;
  }
  const ArtifactReader& reader = file.artifact();
  for (const std::string& name : reader.names()) models.push_back(read_stored(reader, name, options));
  return models;
}

Network supported_network(Imported imported) {
  if (!imported.unsupported.empty()) {
    fail(ErrorCode::Unsupported, "it has unsupported operators:{}", list_unsupported(imported.unsupported));
  }
  return std::move(imported.network);
}

std::map<std::string, int64_t> count_operators(const Graph& graph) {
  OperatorCounter counter;
  counter.count(graph);
  return std::move(counter.counts);
}

}  // namespace plumb
