#include "tools/cli/dump.h"

#include "compiler/pipeline/source.h"
#include "tools/command/setup.h"
#include "tools/measure/layer_dump.h"

namespace plumb::cli {

std::vector<Tensor> run_and_dump(const Options& options, Session& session, const std::vector<Tensor>& inputs) {
  if (options.dump.empty()) return session.run(inputs);
  const GraphPtr source = load_unoptimized(options.model, load_options(options)).graph;
  std::vector<std::string> names;
  for (const Node& node : source->nodes()) {
    for (const ValueId output : node.outputs) {
      for (const SourceTensor& tensor : source->value(output).sources) names.push_back(tensor.name);
    }
  }
  return dump_layers(session, inputs, options.dump, names);
}

}  // namespace plumb::cli
