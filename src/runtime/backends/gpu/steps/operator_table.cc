#include "runtime/backends/gpu/steps/operator_table.h"

#include "runtime/backends/gpu/host_copy.h"
#include "runtime/backends/gpu/steps/panels.h"
#include "runtime/core/dtype.h"
#include "runtime/core/format.h"
#include "runtime/ops/decompose.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/quantized.h"

namespace plumb::gpu {
namespace {

const Row* find_row(const Op& op) {
  for (const Rows rows : {attention_rows(), cache_rows(), elementwise_rows(), frame_rows(), gather_rows(),
                          grid_sample_rows(), indexing_rows(), quantized_rows(), line_rows(), product_rows(),
                          recurrent_rows(), resize_rows(), suppression_rows(), top_k_rows(), window_rows()}) {
    for (const Row& row : rows) {
      if (row.op == op.name()) return &row;
    }
  }
  return nullptr;
}

}  // namespace

Refusal Offer::tensor_refusal(const Type& type, bool may_be_empty) const {
  if (type.dtype == DType::Float64 || type.dtype == DType::BFloat16 || type.dtype == DType::UInt64) {
    return format("the GPU kernels have no {}", type.dtype);
  }
  const int64_t count = element_count(*type.shape);
  if (count == 0 && !may_be_empty) return "an operand is empty";
  // Packing may add a row and pad the others.
  if (count * size_of(device_type(type.dtype)) > largest_block - largest_block / 8) {
    return format("{} is too large for the device's buffers of {} bytes", type, largest_block);
  }
  return {};
}

Refusal Offer::sum_refusal(int64_t terms) const {
  if (node.op.as<QuantizedConv>() != nullptr || node.op.as<QuantizedMatMul>() != nullptr) {
    if (input(0).dtype == DType::Int16) return "the GPU kernels have no products of int16";
    const ValueId scale = node.input(ProductOperand::WeightScale);
    if (scale != no_value && graph.constant(scale) == nullptr) return "the GPU needs constant scales of the weights";
  }
  const DType dtype = is_integer_operator(node.op) ? DType::Int32 : input(0).dtype;
  if (!is_float(dtype) && dtype != DType::Int32) return format("the GPU kernels have no sums of {}", dtype);
  return unless(terms <= longest_sum, format("a sum of {} terms is too long for one GPU thread", terms));
}

Refusal refusal_of(const Offer& offer) {
  const Node& node = offer.node;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == no_value || node.op.is_shape_operand(i)) continue;
    const bool may_be_empty = node.op.as<Concat>() != nullptr || (node.op.as<Pad>() != nullptr && i == 2);
    const Type stored = compressed_operand(offer.graph, node) == node.inputs[i]
                            ? type_of_panels(offer.graph, node.inputs[i])
                            : offer.input(i);
    if (Refusal refusal = offer.tensor_refusal(stored, may_be_empty)) return refusal;
  }
  for (const ValueId output : node.outputs) {
    if (Refusal refusal = offer.tensor_refusal(offer.graph.type(output), node.op.as<Split>() != nullptr))
      return refusal;
  }
  if (is_strided_movement(node.op)) return {};
  const Row* row = find_row(node.op);
  if (row == nullptr) return format("there is no GPU kernel for {}", node.op.name());
  return row->refusal != nullptr ? row->refusal(offer) : Refusal();
}

void lower_node(Lowering& plan, const Node& node) {
  if (!lower_movement(plan, node)) find_row(node.op)->lower(plan, node);
}

}  // namespace plumb::gpu
