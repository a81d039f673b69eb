#include <bit>
#include <cmath>

#include "runtime/backends/gpu/steps/steps.h"
#include "runtime/backends/gpu/steps/walk.h"
#include "runtime/core/format.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/reduce.h"

namespace plumb::gpu {
namespace {

static_assert(OP_IS_NAN == static_cast<int>(UnaryKind::IsNan));
static_assert(OP_GREATER_EQUAL == OP_ADD + static_cast<int>(BinaryKind::GreaterEqual));

/// Where the step writes `value`, laid out like the first of the node's inputs that is as large.
View result_like_input(Lowering& plan, const Node& node, ValueId value) {
  Ints order;
  for (const ValueId input : node.inputs) {
    if (order.empty() && input != no_value && plan.shape(input) == plan.shape(value))
      order = plan.view(input).memory_order();
  }
  plan.result(value, Fit::Any, order);
  return plan.view(value);
}

void lower_integer_clip(Lowering& plan, const Unary& unary, const View& x, const View& y) {
  if (unary.kind == UnaryKind::Relu) return emit_elementwise(plan, OP_MAX, x, plan.filled(DType::Int64, 0, {}), y);
  const View raised = plan.temporary(DType::Int64, y.shape);
  emit_elementwise(plan, OP_MAX, x, plan.filled(DType::Int64, unary.alpha, {}), raised);
  emit_elementwise(plan, OP_MIN, raised, plan.filled(DType::Int64, unary.beta, {}), y);
}

void lower_unary(Lowering& plan, const Node& node, const Unary& unary) {
  const View y = elementwise_result(plan, node, "elementwise");
  const View x = plan.view(node.inputs[0]);
  const UnaryKind kind = unary.kind;
  if (is_float(x.dtype)) {
    if (const std::optional<FusedActivation> fused = as_fused(unary))
      return emit_elementwise(plan, OP_COPY, x, {}, y, y.dtype, *fused);
  } else if (kind == UnaryKind::Relu || kind == UnaryKind::Clip) {
    return lower_integer_clip(plan, unary, x, y);
  } else if (kind == UnaryKind::Ceil || kind == UnaryKind::Floor || kind == UnaryKind::Round) {
    return plan.copy(x, y);
  }
  const Activation by{static_cast<float>(unary.alpha), static_cast<float>(unary.beta)};
  emit_elementwise(plan, static_cast<int>(kind), x, {}, y, plan.dtype(node.outputs[0]), {OP_COPY, by});
}

/// Each pass adds what lies twice as far back as in the one before.
void lower_cumulative(Lowering& plan, const Node& node, const Cumulative& cumulative) {
  View y = elementwise_result(plan, node, "cumulative");
  View x = plan.view(node.inputs[0]);
  const int axis = normalize_axis(constant_ints(plan.graph(), node.inputs[1])->front(), x.rank());
  const int64_t length = x.shape[axis];
  const DType type = is_float(x.dtype) ? DType::Float32 : x.dtype;
  if (cumulative.reverse) {
    for (View* view : {&x, &y}) *view = view->sliced(axis, length - 1, length, -1);
  }
  const std::array sums = {plan.temporary(type, x.shape), plan.temporary(type, x.shape)};
  for (int64_t distance = 1, pass = 0; distance < length; distance *= 2, ++pass) {
    const View& next = sums[pass % 2];
    const int64_t rest = length - distance;
    plan.copy(x.sliced(axis, 0, distance), next.sliced(axis, 0, distance));
    emit_elementwise(plan, cumulative.product ? OP_MUL : OP_ADD, x.sliced(axis, 0, rest),
                     x.sliced(axis, distance, rest), next.sliced(axis, distance, rest), plan.dtype(node.outputs[0]));
    x = next;
  }
  if (!cumulative.exclusive) return plan.copy(x, y);
  plan.copy(plan.filled(type, cumulative.product ? 1 : 0, {}), y.sliced(axis, 0, 1));
  plan.copy(x.sliced(axis, 0, length - 1), y.sliced(axis, 1, length - 1));
}

void lower_binary(Lowering& plan, const Node& node, const Binary& binary) {
  const Epilogue epilogue = absorb_epilogue(plan, node, "elementwise", false);
  emit_elementwise(plan, operation_of(binary.kind), plan.view(node.inputs[0]), plan.view(node.inputs[1]),
                   result_like_input(plan, node, epilogue.result), plan.dtype(epilogue.result), epilogue.activation);
}

void lower_cast(Lowering& plan, const Node& node, const Cast& cast) {
  emit_elementwise(plan, OP_COPY, plan.view(node.inputs[0]), {}, elementwise_result(plan, node, "cast"), cast.to);
}

void lower_where(Lowering& plan, const Node& node) {
  const auto input = [&](int i) { return plan.view(node.inputs[i]); };
  emit_walk(plan, {.code = &integer_code, .operation = OP_WHERE},
            {input(1), input(2), input(0), elementwise_result(plan, node, "where")}, 0, 0);
}

Refusal unary_refusal(const Offer& offer) {
  const UnaryKind kind = offer.node.op.as<Unary>()->kind;
  const bool is_rare = kind >= UnaryKind::Tan && kind <= UnaryKind::Atanh && kind != UnaryKind::Tanh;
  return unless(!is_rare, format("there is no GPU kernel for {}", enum_name(kind)));
}

Refusal binary_refusal(const Offer& offer) {
  const BinaryKind kind = offer.node.op.as<Binary>()->kind;
  const bool floats = is_float(offer.input(0).dtype);
  if (kind == BinaryKind::Pow)
    return unless(floats && is_float(offer.input(1).dtype), "the GPU kernel raises only floats to float powers");
  return unless(!floats || (kind != BinaryKind::Mod && kind != BinaryKind::FMod),
                "a GPU has no exact remainder of floats");
}

Refusal cast_refusal(const Offer& offer) {
  return unless(!offer.node.op.as<Cast>()->keep_bits, "the GPU kernels do not reinterpret bits");
}

}  // namespace

std::optional<FusedActivation> as_fused(const Unary& unary) {
  switch (unary.kind) {
    case UnaryKind::Relu: return FusedActivation{OP_CLIP, {0, INFINITY}};
    case UnaryKind::Clip:
    case UnaryKind::LeakyRelu:
    case UnaryKind::HardSigmoid:
    case UnaryKind::HardSwish:
    case UnaryKind::Tanh:
    case UnaryKind::Sigmoid:
    case UnaryKind::Silu:
    case UnaryKind::Gelu:
    case UnaryKind::GeluTanh:
      return FusedActivation{static_cast<int>(unary.kind),
                             {static_cast<float>(unary.alpha), static_cast<float>(unary.beta)}};
    default: return std::nullopt;
  }
}

View elementwise_result(Lowering& plan, const Node& node, std::string_view kernel) {
  plan.describe(kernel);
  return result_like_input(plan, node, node.outputs[0]);
}

Epilogue absorb_epilogue(Lowering& plan, const Node& node, std::string_view kernel, bool with_residual) {
  plan.describe(kernel);
  // A model's own halves are rounded after every node.
  if (!plan.is_float32(node.outputs[0])) return {node.outputs[0]};
  const Tail tail = absorb_tail(plan, node.outputs[0], with_residual, [](const Node& next) {
    return next.op.as<Unary>() != nullptr && as_fused(*next.op.as<Unary>());
  });
  Epilogue epilogue{tail.result};
  if (tail.activation != nullptr) epilogue.activation = *as_fused(*tail.activation->op.as<Unary>());
  if (tail.residual != no_value) {
    epilogue.residual = plan.view(tail.residual).broadcast(plan.shape(tail.result));
    epilogue.flags = tail.residual_last ? RESIDUAL_LAST : RESIDUAL_FIRST;
  }
  return epilogue;
}

void emit_elementwise(Lowering& plan, int operation, const View& a, const View& b, const View& y, DType result_type,
                      const FusedActivation& activation) {
  if (is_float(a.dtype) && is_float(y.dtype)) {
    return emit_walk(plan, {.code = &elementwise_code, .operation = operation, .activation = activation.kind},
                     {a, b, {}, y}, std::bit_cast<int>(activation.by.alpha), std::bit_cast<int>(activation.by.beta));
  }
  const int bits = result_type == DType::Bool ? 1 : static_cast<int>(8 * size_of(result_type));
  emit_walk(plan, {.code = &integer_code, .operation = operation}, {a, b, {}, y}, bits,
            is_integer(result_type) && !is_unsigned(result_type) ? 1 : 0);
}

Rows elementwise_rows() {
  static constexpr Row rows[] = {
      row<Unary, lower_unary>(unary_refusal), row<Binary, lower_binary>(binary_refusal),
      row<Cast, lower_cast>(cast_refusal),    {Where::name, lower_where},
      row<Cumulative, lower_cumulative>(),
  };
  return rows;
}

}  // namespace plumb::gpu
