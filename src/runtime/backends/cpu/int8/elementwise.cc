#include <algorithm>
#include <array>

#include "runtime/backends/cpu/int8/layer.h"
#include "runtime/backends/cpu/steps/copy.h"
#include "runtime/backends/cpu/steps/walk.h"
#include "runtime/core/convert.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/quantize.h"

namespace plumb::cpu::int8 {
namespace {

/// One block of the result and of each operand.
struct Block {
  Bytes out;
  std::array<Term, 2> in;
  Extent extent;
};
using BlockKernel = std::function<void(const RunContext&, const Block&)>;

/// The views have one shape, and the first is the result. Only quantised values may be one per row.
void emit_walk(Lowering& plan, std::vector<View> views, bool takes_one_per_row, BlockKernel kernel) {
  constexpr int64_t block_size = 16384;
  Walk walk(views, block_size);
  const auto steps_evenly = [&](size_t i) {
    return walk.column_stride(i) == 1 || (i > 0 && takes_one_per_row && walk.column_stride(i) == 0);
  };
  // The rare view that steps over elements is copied. With all of them dense the rows are as long as can be.
  const View home = views[0];
  for (size_t i = 0; i < views.size(); ++i) {
    if (steps_evenly(i)) continue;
    for (size_t j = 1; j < views.size(); ++j) views[j] = plan.fitted(views[j], Fit::Dense);
    if (!home.fits(Fit::Dense)) views[0] = plan.temporary(home.dtype, home.shape);
    walk = Walk(views, block_size);
    break;
  }
  const int tasks = plan.threads_for(home.size(), plan.costs().int8_arithmetic);
  plan.emit([walk = std::move(walk), views, kernel = std::move(kernel), tasks](const RunContext& context) {
    context.parallel_spans(walk.blocks(), tasks, [&](Span span, float*) {
      for (int64_t index = span.first; index < span.end; ++index) {
        const Walk::Block place = walk.block(index);
        Block block{.extent = place.extent};
        for (size_t i = 0; i < views.size(); ++i) {
          const auto size = static_cast<int64_t>(size_of(views[i].dtype));
          const Bytes rows{context.at<uint8_t>(views[i].start) + walk.offset(i, place) * size,
                           walk.row_stride(i) * size};
          if (i == 0) block.out = rows;
          if (i > 0) block.in[i - 1] = {{rows.data, rows.stride}, walk.column_stride(i) == 0, flip_of(views[i].dtype)};
        }
        kernel(context, block);
      }
    });
  });
  emit_copy(plan, views[0], home);
}

/// Computes `result` block by block from operands that broadcast to it.
void emit_blocks(Lowering& plan, ValueId result, const std::vector<View>& operands, bool takes_one_per_row,
                 BlockKernel kernel) {
  const Shape& shape = plan.shape(result);
  const Ints order = std::ranges::max(operands, {}, &View::size).broadcast(shape).memory_order();
  std::vector<View> views = {plan.result(result, Fit::Inner, order)};
  for (const View& operand : operands) views.push_back(operand.broadcast(shape).permuted(order));
  emit_walk(plan, std::move(views), takes_one_per_row, std::move(kernel));
}

Term centered(Term term, int64_t zero_point) {
  term.zero_point = static_cast<int32_t>(zero_point + term.flip);
  return term;
}

/// The one scale and zero point of a Quantize or Dequantize node, which the run may compute.
struct Parameters {
  Ref scale;
  Ref zero_point;
  DType quantized = DType::UInt8;

  static bool fit(const Lowering& plan, const Node& node, ValueId quantized, ValueId reals) {
    return is_8_bit(plan.graph().type(quantized).dtype) && plan.is_float32(reals) && plan.is_float32(node.inputs[1]) &&
           element_count(plan.shape(node.inputs[1])) == 1;
  }
  static Parameters of(Lowering& plan, const Node& node, ValueId quantized) {
    return {plan.dense(node.inputs[1]), plan.dense(node.input(2)), plan.graph().type(quantized).dtype};
  }

  int zero(const RunContext& context) const {
    return zero_point ? (*context.at<uint8_t>(zero_point) ^ flip_of(quantized)) + quant_min(quantized) : 0;
  }
};

}  // namespace

void emit_in_form(Lowering& plan, const View& from, const View& to, const OperandForm& form) {
  if (from.dtype == DType::Int16) return emit_copy(plan, from, to);
  emit_walk(plan, {to, from}, false, [form](const RunContext& context, const Block& block) {
    kernels_of(context).prepare(block.in[0].rows, form.flip, form.as_int16, block.out, block.extent);
  });
}

bool lower_binary(Lowering& plan, const Node& node) {
  const auto* op = node.op.as<QuantizedBinary>();
  const QuantizedBinary::Multipliers by = op->multipliers();
  const Arithmetic kind = op->kind == BinaryKind::Mul   ? Arithmetic::Mul
                          : op->kind == BinaryKind::Add ? Arithmetic::Add
                                                        : Arithmetic::Sub;
  plan.describe("int8_" + std::string(enum_name(op->kind)));
  emit_blocks(plan, node.outputs[0], {plan.view(node.inputs[0]), plan.view(node.inputs[1])}, true,
              [op, kind, a = OwnedScaling(op->result, by.a), b = OwnedScaling(op->result, by.b),
               y = OwnedScaling(op->result, by.y)](const RunContext& context, const Block& block) {
                kernels_of(context).binary({kind, centered(block.in[0], op->a.zero_point),
                                            centered(block.in[1], op->b.zero_point), a.get(), b.get(), y.get(),
                                            block.out, block.extent});
              });
  return true;
}

bool lower_lookup(Lowering& plan, const Node& node) {
  if (!is_known(plan, node.inputs[1]) || size_of(plan.graph().type(node.outputs[0]).dtype) != 1) {
    return false;
  }
  const View in = plan.view(node.inputs[0]);
  const Tensor by_value = plan.elements(node.inputs[1]);
  std::array<uint8_t, 256> by_byte{};
  for (int i = 0; i < 256; ++i) by_byte[i] = static_cast<uint8_t>(by_value.bytes()[i ^ flip_of(in.dtype)]);
  plan.describe("int8_table");
  emit_blocks(plan, node.outputs[0], {in}, false, [by_byte](const RunContext& context, const Block& block) {
    kernels_of(context).lookup(by_byte.data(), block.in[0].rows, block.out, block.extent);
  });
  return true;
}

bool lower_wide_quantize(Lowering& plan, const Node& node) {
  const std::optional<double> scale = constant_scalar(plan.graph(), node.input(1));
  const bool is_centred = node.input(2) == no_value || constant_scalar(plan.graph(), node.input(2)) == 0.0;
  if (plan.graph().type(node.outputs[0]).dtype != DType::Int16 || !plan.is_float32(node.inputs[0]) ||
      !plan.is_float32(node.inputs[1]) || !scale || !is_centred)
    return false;
  plan.describe("quantize");
  emit_blocks(plan, node.outputs[0], {plan.view(node.inputs[0])}, false,
              [step = static_cast<float>(*scale)](const RunContext& context, const Block& block) {
                kernels_of(context).quantize_to_int16(block.in[0].rows, step, block.out, block.extent);
              });
  return true;
}

bool lower_quantize(Lowering& plan, const Node& node) {
  if (!Parameters::fit(plan, node, node.outputs[0], node.inputs[0])) return false;
  plan.describe("quantize");
  emit_blocks(plan, node.outputs[0], {plan.view(node.inputs[0])}, false,
              [to = Parameters::of(plan, node, node.outputs[0])](const RunContext& context, const Block& block) {
                kernels_of(context).quantize({.in = block.in[0],
                                              .scale = *context.at(to.scale),
                                              .narrowing = narrowing_of({to.quantized, {1, to.zero(context)}}),
                                              .out = block.out,
                                              .extent = block.extent});
              });
  return true;
}

bool lower_dequantize(Lowering& plan, const Node& node) {
  if (!Parameters::fit(plan, node, node.inputs[0], node.outputs[0])) return false;
  plan.describe("dequantize");
  emit_blocks(plan, node.outputs[0], {plan.view(node.inputs[0])}, false,
              [from = Parameters::of(plan, node, node.inputs[0])](const RunContext& context, const Block& block) {
                kernels_of(context).dequantize(centered(block.in[0], from.zero(context)), *context.at(from.scale),
                                               block.out, block.extent);
              });
  return true;
}

}  // namespace plumb::cpu::int8
