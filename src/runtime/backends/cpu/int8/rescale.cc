#include <array>
#include <cmath>
#include <limits>

#include "runtime/backends/cpu/int8/scaling.h"
#include "runtime/backends/cpu/int8/steps.h"
#include "runtime/backends/cpu/steps/epilogue.h"
#include "runtime/core/convert.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/quantize.h"

namespace plumb::cpu::int8 {
namespace {

/// Follows the nodes that alone read a value, one after the other.
class Chain {
 public:
  Chain(const Lowering& plan, ValueId value) : plan_(plan), value_(value) {}

  /// Takes the next node if it is a `T`.
  template <class T>
  const Node* take(const std::function<bool(const Node&, const T&)>& fits) {
    const Node* next = plan_.sole_consumer(value_);
    if (next == nullptr || next->op.as<T>() == nullptr || !fits(*next, *next->op.as<T>())) return nullptr;
    nodes.push_back(next);
    value_ = next->outputs[0];
    return next;
  }

  /// The constant of the next node, if that combines it with each column. Otherwise `neutral`.
  std::vector<float> take_columns(BinaryKind kind, float neutral) {
    const Shape& shape = plan_.shape(value_);
    std::vector<float> values(shape.back() + 4 * int64_t{lanes}, neutral);
    take<Binary>([&](const Node& node, const Binary& op) {
      const ValueId other = other_operand(node, value_);
      const Shape& extents = plan_.shape(other);
      if (op.kind != kind || !is_known(plan_, other) || extents.empty() || extents.size() > shape.size() ||
          extents.back() != shape.back() || element_count(extents) != shape.back()) {
        return false;
      }
      const Tensor constant = plan_.elements(other);
      convert_elements(constant.dtype(), constant.bytes(), DType::Float32, values.data(), constant.size());
      return true;
    });
    return values;
  }

  std::vector<const Node*> nodes;

 private:
  const Lowering& plan_;
  ValueId value_;
};

std::optional<QuantScale> known_scale(const Lowering& plan, const Node& node, ValueId quantized) {
  const std::optional<double> scale = constant_scalar(plan.graph(), node.input(1));
  const std::optional<double> zero = node.input(2) == no_value ? 0 : constant_scalar(plan.graph(), node.input(2));
  if (!scale || !zero || !std::isnormal(*scale) || *scale < 0 || !plan.is_float32(node.input(1)) ||
      !is_8_bit(plan.graph().type(quantized).dtype)) {
    return std::nullopt;
  }
  return QuantScale{*scale, static_cast<int64_t>(*zero)};
}

/// Quantising never reverses an order, so a clip before it is a clamp after it.
void clamp_like(const Node& clip, const Node& quantize, const Lowering& plan, QuantizedResult& result) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const std::array ends = {Tensor::from<float>({2}, {-infinity, infinity})};
  const std::array operands = {clip.op.evaluate(ends)[0], plan.elements(quantize.input(1)),
                               plan.elements(quantize.input(2))};
  const Ints bounds = to_ints(quantize.op.evaluate(operands)[0]);
  result.low = bounds[0];
  result.high = bounds[1];
}

}  // namespace

bool lower_scaled_quantize(Lowering& plan, const Node& node) {
  const Node* last = is_binary(&node, BinaryKind::Mul) && plan.computes_in_float32(node)
                         ? plan.sole_consumer(node.outputs[0])
                         : nullptr;
  if (last == nullptr || last->op.as<Quantize>() == nullptr || last->inputs[0] != node.outputs[0]) return false;
  const std::optional<QuantScale> to = known_scale(plan, *last, last->outputs[0]);
  const Shape& shape = plan.shape(node.outputs[0]);
  const ValueId image = node.inputs[plan.shape(node.inputs[0]) == shape ? 0 : 1];
  if (!to || shape.size() < 2 || element_count(shape) == 0 || plan.shape(image) != shape) return false;
  const View spread = plan.view(other_operand(node, image)).broadcast(shape);
  for (int axis = 1; axis + 1 < spread.rank(); ++axis) {
    if (spread.strides[axis] != 0 && shape[axis] > 1) return false;
  }
  if (!plan.view(image).fits(Fit::Rows) || spread.strides.back() == 0) return false;
  plan.absorb(*last);

  const int64_t images = spread.strides[0] == 0 ? 1 : shape[0];
  const View gains = plan.fitted(
      {spread.start, spread.dtype, {images, shape.back()}, {spread.strides[0], spread.strides.back()}}, Fit::Inner);
  const View in = plan.view(image);
  const View out = plan.result(last->outputs[0], Fit::Rows);
  const QuantizeRows whole{.in = {{nullptr, in.row_stride() * int64_t{sizeof(float)}}},
                           .scale = static_cast<float>(to->scale),
                           .narrowing = narrowing_of({out.dtype, *to}),
                           .out = {nullptr, out.row_stride()},
                           .extent = {in.rows(), in.columns()}};
  plan.describe("scale+quantize");
  plan.emit([whole, in = in.start, out = out.start, gains = RowsRef(gains.start, gains.strides[0]),
             each = in.rows() / images,
             tasks = plan.threads_for(in.size(), plan.costs().arithmetic)](const RunContext& context) {
    context.parallel_spans(whole.extent.rows, tasks, [&](Span span, float*) {
      QuantizeRows rows = whole;
      for (int64_t row = span.first; row < span.end; row += rows.extent.rows) {
        rows.in.rows.data = context.at<uint8_t>(in) + row * rows.in.rows.stride;
        rows.out.data = context.at<uint8_t>(out) + row * rows.out.stride;
        rows.extent.rows = std::min(span.end, (row / each + 1) * each) - row;
        rows.gain = context.read(gains, row / each).data;
        kernels_of(context).quantize(rows);
      }
    });
  });
  return true;
}

bool lower_rescale(Lowering& plan, const Node& node) {
  if (plan.shape(node.inputs[0]).empty()) return false;
  const std::optional<QuantScale> from = known_scale(plan, node, node.inputs[0]);
  if (!from) return false;
  Chain chain(plan, node.outputs[0]);
  std::vector<float> gain = chain.take_columns(BinaryKind::Mul, 1);
  std::vector<float> shift = chain.take_columns(BinaryKind::Add, 0);
  const Node* clip = chain.take<Unary>(
      [](const Node&, const Unary& op) { return op.kind == UnaryKind::Relu || op.kind == UnaryKind::Clip; });
  std::optional<QuantScale> to;
  const Node* last = chain.take<Quantize>([&](const Node& next, const Quantize&) {
    to = known_scale(plan, next, next.outputs[0]);
    return to.has_value();
  });
  if (last == nullptr || !to) return false;
  for (const Node* later : chain.nodes) plan.absorb(*later);

  const View in = plan.fitted(plan.view(node.inputs[0]), Fit::Rows);
  const View out = plan.result(last->outputs[0], Fit::Rows);
  QuantizedResult result{out.dtype, *to};
  if (clip != nullptr) clamp_like(*clip, *last, plan, result);
  const uint8_t flip = flip_of(in.dtype);
  const QuantizeRows whole{
      .in = {{nullptr, in.row_stride()}, false, flip, static_cast<int32_t>(from->zero_point + flip)},
      .quant_scale = static_cast<float>(from->scale),
      .scale = static_cast<float>(to->scale),
      .narrowing = narrowing_of(result),
      .out = {nullptr, out.row_stride()},
      .extent = {in.rows(), in.columns()}};
  plan.describe("int8_rescale");
  plan.emit([whole, in = in.start, out = out.start, gain = std::move(gain), shift = std::move(shift),
             tasks = plan.threads_for(in.size(), plan.costs().int8_arithmetic)](const RunContext& context) {
    context.parallel_spans(whole.extent.rows, tasks, [&](Span span, float*) {
      QuantizeRows rows = whole;
      rows.in.rows.data = context.at<uint8_t>(in) + span.first * rows.in.rows.stride;
      rows.out.data = context.at<uint8_t>(out) + span.first * rows.out.stride;
      rows.extent.rows = span.size();
      rows.gain = gain.data();
      rows.shift = shift.data();
      kernels_of(context).quantize(rows);
    });
  });
  return true;
}

}  // namespace plumb::cpu::int8
