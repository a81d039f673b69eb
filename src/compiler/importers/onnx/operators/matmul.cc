#include "compiler/importers/onnx/operators/matmul.h"

#include <algorithm>

#include "compiler/importers/onnx/operator_table.h"
#include "compiler/importers/onnx/operators/activation.h"

namespace plumb::onnx {
namespace {

Results mat_mul(OnnxNode& node) { return matmul(node.weight(0), node.weight(1)); }

/// Scales a constant factor rather than the product, where there is one.
Expr scaled_product(Expr a, Expr b, double alpha, Expr addend) {
  if (alpha == 1 || (b.is_constant() && size_of(b.dtype()) >= 4)) return matmul_plus(a, scaled(b, alpha), addend);
  return plus(matmul(a.widened(), b.widened()) * alpha, addend ? addend.widened() : addend).cast(a.dtype());
}

Expr general_product(OnnxNode& node) {
  if (node.opset() < 7) node.ignore("broadcast");  // It allows what later versions always do.
  Expr a = node.weight(0);
  // Caffe2's files count on its rule that all axes but the first are one.
  if (node.opset() < 7 && a.rank() > 2) a = a.reshape({0, -1});
  if (node.flag("transA")) a = transposed_if(true, a, node.opset() < 29 ? 2 : node.known_rank(a));
  const Expr b = transposed_if(node.flag("transB"), node.weight(1), 2);
  const double alpha = node.real("alpha", 1);
  const double beta = node.real("beta", 1);
  Expr c = node.weight(2);
  if (beta == 0) c = {};
  if (is_float(a.dtype()) || (alpha == 1 && beta == 1)) return scaled_product(a, b, alpha, c ? scaled(c, beta) : c);
  const Expr sum = plus(matmul(a, b).cast(DType::Float64) * alpha, c ? c.cast(DType::Float64) * beta : c);
  return sum.cast(a.dtype());
}

Results gemm(OnnxNode& node) { return general_product(node); }

Results fused_gemm(OnnxNode& node) {
  std::vector<float> parameters;
  for (const std::string_view name : {"activation_alpha", "activation_beta", "activation_gamma"}) {
    if (node.has_attribute(name)) parameters.push_back(static_cast<float>(node.real(name, 0)));
  }
  return fused_activation(general_product(node), node.text("activation"), parameters);
}

Results fused_mat_mul(OnnxNode& node) {
  const auto operand = [&](size_t i, std::string_view swap, std::string_view swap_batch) {
    Expr x = node.weight(i);
    if (node.flag(swap_batch)) {
      // The first axis becomes the rows.
      Ints permutation = identity_permutation(node.known_rank(x));
      require(x.rank() >= 3, "{} needs a batch axis, but the input is {}", swap_batch, x.type());
      std::rotate(permutation.begin(), permutation.begin() + 1, permutation.end() - 1);
      x = x.transpose(permutation);
    }
    return node.flag(swap) ? transposed_if(true, x, node.known_rank(x)) : x;
  };
  const Expr a = operand(0, "transA", "transBatchA");
  return scaled_product(a, operand(1, "transB", "transBatchB"), node.real("alpha", 1), {});
}

Results grouped_mat_mul(OnnxNode& node) {
  const Expr groups = node.input(2);
  const Expr weights = transposed_if(node.flag("transB"), node.weight(1), 3).widened();
  const Expr y = matmul(node.input(0).widened().unsqueeze({1, 2}), weights.gather(0, groups)).squeeze({2});
  return (node.has(3) ? y + node.weight(3).widened().gather(0, groups) : y).cast(node.input(0).dtype());
}

constexpr SourceOperator operators[] = {
    {"Gemm", 1, gemm},
    {"GroupedMatMul", 29, grouped_mat_mul},
    {"MatMul", 1, mat_mul},
    {"com.microsoft.FusedGemm", 1, fused_gemm},
    {"com.microsoft.FusedMatMul", 1, fused_mat_mul},
    {"com.microsoft.TransposeMatMul", 1, fused_mat_mul},
};

}  // namespace

Expr transposed_if(bool swap, Expr x, int rank) {
  if (!swap || rank < 2) return x;
  Ints permutation = identity_permutation(rank);
  std::swap(permutation[rank - 2], permutation[rank - 1]);
  return x.transpose(permutation);
}

Expr matmul_plus(Expr a, Expr b, Expr addend) {
  if (!addend || b.rank() < 2 || b.dim(-1) < 0) return plus(matmul(a, b), addend);
  const int64_t columns = b.dim(-1);
  const bool keeps_rank = addend.rank() == 0 || addend.rank() == 1 || (addend.rank() == 2 && a.rank() >= 2);
  const bool is_row = keeps_rank && addend.rank() > 0 && addend.dim(-1) == columns && addend.known_size() == columns;
  if (is_row) return matmul(a, b, addend.as_vector());
  if (keeps_rank && addend.known_scalar()) return matmul(a, b, addend.as_vector().expand({columns}));
  return matmul(a, b) + addend;
}

Family matmul_operators() { return operators; }

}  // namespace plumb::onnx
