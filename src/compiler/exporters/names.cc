#include "compiler/exporters/names.h"

#include "runtime/ops/convolution.h"
#include "runtime/ops/matmul.h"

namespace plumb {

std::string source_name(const Graph& graph, ValueId value) {
  for (const SourceTensor& source : graph.value(value).sources) {
    if (source.permutation.empty()) return source.name;
  }
  return "";
}

std::string weights_name(const Graph& graph, const Node& node) {
  if (node.op.as<Conv>() == nullptr && node.op.as<ConvTranspose>() == nullptr && node.op.as<MatMul>() == nullptr)
    return "";
  std::string name = source_name(graph, node.input(1));
  if (!name.empty()) return name;
  name = node.origin.empty() || node.origin[0].name.empty() ? source_name(graph, node.outputs[0]) : node.origin[0].name;
  return name.empty() ? name : name + ".weights";
}

}  // namespace plumb
