#include "compiler/importers/tflite/operators/matmul.h"

#include "compiler/importers/formulas.h"
#include "compiler/importers/tflite/int16_layers.h"
#include "compiler/importers/tflite/operator_table.h"
#include "compiler/importers/tflite/quantization.h"
#include "runtime/ops/quantized.h"

namespace plumb::tflite {
namespace {

Expr integer_product(const TfliteNode& node, Expr x, Expr quantized, const Weights& weights,
                     const QuantizedResult& result) {
  return x.apply(
      QuantizedMatMul{quantization_of(node.tensor(0)), result},
      {quantized, node.has(2) ? node.input(2).as_vector() : Expr(), weights.scales(), weights.zero_points()});
}

Expr int16_sums(const TfliteNode& node, Expr x, Expr quantized, const Weights& weights) {
  return exact_sums(x, quantization_of(node.tensor(0)).zero_point, quantized, weights.zero_points(),
                    [](Expr a, const QuantScale& from, Expr b, Expr zero_points) {
                      return a.apply(QuantizedMatMul{from, {DType::Int32}}, {b, {}, {}, zero_points});
                    });
}

Results fully_connected(const TfliteNode& node) {
  enum { FusedActivation, WeightsFormat, KeepNumDims, AsymmetricQuantizeInputs };
  if (node.options().choice(WeightsFormat) != 0) unsupported("shuffled weights are not supported");
  const Activation activation = activation_of(node, FusedActivation);
  const Weights weights(node, 0, 1, 2);
  Expr x = node.input(0);
  const bool is_matrix = x.rank() == 2 && x.dim(1) != unknown_dim && x.dim(1) == node.input(1).dim(1);
  if (!node.options().flag(KeepNumDims) && !is_matrix) x = x.view({-1, node.input(1).extent(1)});
  if (node.tensor(1).block_size > 0) {
    if (!is_float(x.dtype())) unsupported("weights in blocks are supported only with an input of floats");
    return activated(block_product(x, node.blocks(1), weights.real_bias(), true), activation);
  }
  if (weights.is_integer()) {
    return integer_product(node, x, weights.quantized().transpose({1, 0}), weights,
                           quantized_result(node, activation, Rounding::HalfAway));
  }
  if (weights.runs_quantized()) {
    const Expr quantized = weights.quantized().transpose({1, 0});
    return quantized_layer(node, weights, int16_sums(node, x, quantized, weights),
                           is_8_bit(quantized.dtype()) ? Rescaling::Float64 : Rescaling::Sums64, activation);
  }
  if (weights.is_dynamic_range()) {
    const Expr y = dynamic_range_product(x, weights.quantized().transpose({1, 0}), weights.scales(),
                                         node.options().flag(AsymmetricQuantizeInputs));
    return activated(plus(y, weights.real_bias()), activation);
  }
  return activated(matmul(dequantized(x, node.tensor(0)), weights.real().transpose({1, 0}), weights.real_bias()),
                   activation);
}

Results batch_matmul(const TfliteNode& node) {
  enum { AdjX, AdjY, AsymmetricQuantizeInputs };
  const auto oriented = [&](Expr matrix, int i) {
    if (!node.options().flag(i == 0 ? AdjX : AdjY)) return matrix;
    const int rank = node.rank(i);
    require(rank >= 2, "input {} must have rank 2 or more", i);
    Ints order = identity_permutation(rank);
    std::swap(order[rank - 2], order[rank - 1]);
    return matrix.transpose(order);
  };
  const Weights weights(node, 0, 1, 2);
  const Expr x = oriented(node.input(0), 0);
  if (weights.is_integer())
    return integer_product(node, x, oriented(weights.quantized(), 1), weights, quantized_result(node));
  if (weights.runs_quantized()) {
    const Expr sums = int16_sums(node, x, oriented(weights.quantized(), 1), weights);
    return quantized_layer(node, weights, sums, Rescaling::Sums64, Activation::None);
  }
  if (weights.is_dynamic_range()) {
    return dynamic_range_product(x, oriented(weights.quantized(), 1), weights.scales(),
                                 node.options().flag(AsymmetricQuantizeInputs));
  }
  if (node.result().dtype() == DType::Int32) {
    return matmul(x.cast(DType::Int32), oriented(node.input(1), 1).cast(DType::Int32));
  }
  return matmul(dequantized(x, node.tensor(0)), oriented(weights.real(), 1));
}

constexpr SourceOperator operators[] = {
    {"BATCH_MATMUL", batch_matmul},
    {"FULLY_CONNECTED", fully_connected},
};

}  // namespace

Expr dynamic_range_product(Expr x, Expr quantized, Expr scales, bool asymmetric) {
  const DynamicQuantized rows(x, {-1}, asymmetric);
  Expr sums = rows.quantized.cast(DType::Int8).apply(QuantizedMatMul{{}, {DType::Float32}}, {quantized, {}, scales});
  if (asymmetric) {
    const Expr columns = quantized.cast(DType::Float32).reduce(ReduceKind::Sum, {-2}, quantized.rank() != 2) * scales;
    sums = sums - rows.zero_point * columns;
  }
  return sums * rows.scale;
}

Family matmul_operators() { return operators; }

}  // namespace plumb::tflite
