#include "compiler/importers/einsum.h"

#include "compiler/importers/onnx/operator_table.h"

namespace plumb::onnx {
namespace {

Results einsum_of(OnnxNode& node) {
  return einsum(std::string(node.text("equation")), node.inputs(), [&](Expr input) { return node.known_rank(input); });
}

constexpr SourceOperator operators[] = {
    {"Einsum", 12, einsum_of},
};

}  // namespace

Family einsum_operators() { return operators; }

}  // namespace plumb::onnx
