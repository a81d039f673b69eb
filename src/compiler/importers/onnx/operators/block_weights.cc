// ONNX Runtime's operators on weights of a few bits, with a scale for each block.

#include <algorithm>
#include <array>

#include "compiler/importers/formulas.h"
#include "compiler/importers/onnx/operator_table.h"
#include "compiler/importers/onnx/operators/matmul.h"

namespace plumb::onnx {
namespace {

/// The first `count` codes in each row of a matrix of bytes, lowest bits first.
Expr unpacked(Expr bytes, int64_t bits, int64_t count) {
  require(bytes.dtype() == DType::UInt8, "packed codes must be uint8, not {}", bytes.dtype());
  const int64_t in_byte = 8 / bits;
  if (!bytes.is_constant()) {
    const Expr shifts = (bytes.ints({in_byte}).iota() * bits).cast(DType::UInt8);
    return ((bytes.unsqueeze({2}) >> shifts) & ((1 << bits) - 1)).reshape({0, -1}).slice(1, 0, count);
  }
  const Tensor packed = bytes.builder().graph().constant(bytes.id())->tensor();
  require(count <= packed.dim(1) * in_byte, "{} is too short for {} codes of {} bits in each row", packed, count, bits);
  Tensor codes = Tensor::uninitialized(DType::UInt8, {packed.dim(0), count});
  const auto mask = static_cast<std::byte>((1 << bits) - 1);
  for (int64_t row = 0; row < packed.dim(0); ++row) {
    const std::byte* from = packed.bytes() + row * packed.dim(1);
    std::byte* to = codes.bytes() + row * count;
    for (int64_t k = 0; k < count; ++k) to[k] = from[k * bits >> 3] >> (k * bits & 7) & mask;
  }
  return bytes.constant(std::move(codes));
}

int64_t bits_of(OnnxNode& node) {
  const int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) fail(ErrorCode::Unsupported, "weights of {} bits are not supported", bits);
  return bits;
}

/// One for each of `scales`, which is a matrix. Without any, the zero points lie in the middle of the codes.
Expr zero_points_for(Expr packed, Expr scales, int64_t bits) {
  if (packed) return unpacked(packed.reshape({scales.dim(0), -1}), bits, scales.dim(1));
  Tensor middle = Tensor::uninitialized(DType::UInt8, *scales.type().shape);
  std::ranges::fill(middle.values<uint8_t>(), 1 << (bits - 1));
  return scales.constant(std::move(middle));
}

Results mat_mul_n_bits(OnnxNode& node) {
  constexpr int64_t int8_accuracy = 4;
  const int64_t depth = node.positive("K");
  const int64_t columns = node.positive("N");
  const int64_t block = node.positive("block_size");
  const int64_t bits = bits_of(node);
  const Expr a = node.input(0);
  const Expr codes = unpacked(node.weight(1).reshape({columns, -1}), bits, depth);
  const Expr scales = node.weight(2).reshape({columns, ceil_div(depth, block)});
  const Expr zero_points = node.weight(3);
  const bool may_round = node.integer("accuracy_level", 0) == int8_accuracy;
  if (zero_points && is_float(zero_points.dtype())) {
    const Expr of_block = a.ints({depth}).iota() / block;
    const Expr centered =
        codes.cast(a.dtype()) - zero_points.cast(a.dtype()).reshape({columns, -1}).gather(1, of_block);
    return matmul_plus(a, (centered * scales.gather(1, of_block)).transpose({1, 0}), node.weight(5));
  }
  return block_product(a, {codes, scales, zero_points_for(zero_points, scales, bits), block}, node.weight(5),
                       may_round);
}

Results gather_block_quantized(OnnxNode& node) {
  Expr codes = node.widened_input(0);
  const bool is_packed = node.binding(0).foreign_type == 0;
  const int rank = node.known_rank(codes);
  const int axis = normalize_axis(node.integer("quantize_axis", 1), rank);
  const int64_t block = node.integer("block_size", 128);
  const int64_t bits = bits_of(node);
  const Expr scales = node.weight(2);
  Expr zero_points = node.has(3) ? node.widened_input(3) : Expr();
  require(block > 0, "the block size must be positive, but is {}", block);
  if (is_packed) {
    node.needs(codes.type().is_static() && scales.type().is_static() && scales.rank() == rank,
               "the shapes of its table");
    Shape shape = *codes.type().shape;
    shape.back() *= 8 / bits;
    codes = unpacked(codes.reshape({-1, codes.dim(-1)}), bits, shape.back()).reshape(shape);
    zero_points =
        zero_points_for(zero_points, scales.reshape({-1, scales.dim(-1)}), bits).reshape(*scales.type().shape);
  }
  return dequantize({axis, block}, codes, scales, zero_points).gather(node.integer("gather_axis", 0), node.input(1));
}

/// bitsandbytes' codes are indices into one of these, and its blocks run across the rows.
constexpr std::array<float, 16> fp4_values = {0, 1.0F / 192,  2.0F / 3,  1,  1.0F / 3,  0.5F,  1.0F / 6,  0.25F,
                                              0, -1.0F / 192, -2.0F / 3, -1, -1.0F / 3, -0.5F, -1.0F / 6, -0.25F};
constexpr std::array<float, 16> nf4_values = {
    -1,         -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
    0.0795803F, 0.1609302F,  0.2461123F,   0.33791524F, 0.44070983F,  0.562617F,    0.72295684F,   1};

Results mat_mul_bnb4(OnnxNode& node) {
  node.ignore("training_mode");  // It only keeps ONNX Runtime from rearranging the weights.
  const int64_t columns = node.positive("N");
  const int64_t depth = node.positive("K");
  const int64_t block = node.positive("block_size");
  const int64_t kind = node.integer("quant_type");
  require(kind == 0 || kind == 1, "quant_type must be 0 for FP4 or 1 for NF4, but is {}", kind);
  const Expr packed = node.weight(1);
  const Expr scales = node.weight(2).cast(DType::Float32);
  node.needs(packed.is_constant() && scales.is_constant(), "its weights");
  const Graph& graph = node.builder().graph();
  const Tensor bytes = graph.constant(packed.id())->tensor();
  const Tensor largest = graph.constant(scales.id())->tensor();
  const int64_t count = checked_mul(columns, depth);
  require(
      bytes.dtype() == DType::UInt8 && bytes.size() == ceil_div(count, 2) && largest.size() == (count - 1) / block + 1,
      "{} and {} are not the codes and scales of {} weights", bytes, largest, count);
  Tensor weights = Tensor::uninitialized(DType::Float32, {columns, depth});
  const std::span<float> values = weights.values<float>();
  for (int64_t i = 0; i < count; ++i) {
    const int code = std::to_integer<int>(bytes.bytes()[i / 2]) >> (i % 2 == 0 ? 4 : 0) & 15;
    values[i] = (kind == 0 ? fp4_values : nf4_values)[code] * largest.values<float>()[i / block];
  }
  const Expr a = node.input(0);
  return matmul(a, transposed_if(node.flag("transB", true), a.constant(std::move(weights)), 2).cast(a.dtype()));
}

constexpr SourceOperator operators[] = {
    {"com.microsoft.GatherBlockQuantized", 1, gather_block_quantized},
    {"com.microsoft.MatMulBnb4", 1, mat_mul_bnb4},
    {"com.microsoft.MatMulNBits", 1, mat_mul_n_bits},
};

}  // namespace

Family block_weights_operators() { return operators; }

}  // namespace plumb::onnx
