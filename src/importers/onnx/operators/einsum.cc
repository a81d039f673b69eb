#include "importers/einsum.h"

#include "importers/onnx/operator_table.h"

namespace plumb::onnx {
namespace {

Results einsum_of(OnnxNode& node) {
  Exprs inputs;
  for (size_t i = 0; i < node.input_count(); ++i) inputs.push_back(node.input(i));
  return einsum(std::string(node.text("equation")), inputs, [&](Expr input) { return node.known_rank(input); });
}

constexpr SourceOperator operators[] = {
    {"Einsum", 12, einsum_of},
};

}  // namespace

Family einsum_operators() { return operators; }

}  // namespace plumb::onnx
