#include <cfloat>
#include <cmath>

#include "compiler/importers/torch/operator_table.h"
#include "runtime/ops/normalize.h"

namespace plumb::torch {
namespace {

template <bool log>
Results softmax(Call& call) {
  call.ignore({"half_to_float"});
  return input_of(call).apply(Softmax{call.axis("dim"), log});
}

Results safe_softmax(Call& call) {
  const Expr shares = softmax<false>(call).values[0];
  // Only a row that is masked whole gives zeros. A NaN stays.
  const Expr top = input_of(call).reduce(ReduceKind::Max, {call.axis("dim")});
  return where(equal(top, top.number(-HUGE_VAL)), shares.number(0), shares);
}

Expr per_channel(Expr vector, Expr x) {
  return vector ? vector.cast(x.dtype()).with_trailing_axes(x.rank() - 2) : vector;
}

Expr with_running_moments(Call& call) {
  const Expr x = call.self().widened();
  const auto parameter = [&](std::string_view key) { return call.value(key).cast(x.dtype()); };
  const Expr deviation = (parameter("running_var") + call.real("eps")).unary(UnaryKind::Sqrt);
  const Expr factor = (call.has("weight") ? parameter("weight") : x.number(1)) / deviation;
  const Expr shift = (call.has("bias") ? parameter("bias") : x.number(0)) - parameter("running_mean") * factor;
  return x * per_channel(factor, x) + per_channel(shift, x);
}

/// With the moments of the input itself, over the axes behind the channels and over `axes`.
Expr with_own_moments(Call& call, Ints axes) {
  supported_if(!call.has("running_mean"), "it updates its running moments; call model.eval() before the export");
  const Expr x = call.self();
  for (int axis = 2; axis < x.rank(); ++axis) axes.push_back(axis);
  const Expr scale = per_channel(call.optional("weight"), x);
  return x.apply(Norm{axes, call.real("eps")}, {scale, per_channel(call.optional("bias"), x)});
}

Results batch_norm(Call& call) {
  call.ignore({"momentum"});
  return call.flag("training") ? with_own_moments(call, {0}) : with_running_moments(call);
}

Results instance_norm(Call& call) {
  call.ignore({"momentum"});
  return call.flag("use_input_stats") ? with_own_moments(call, {}) : with_running_moments(call);
}

template <bool center>
Results layer_norm(Call& call) {
  const Expr x = call.self();
  const double rounding = x.dtype() == DType::Float64 ? DBL_EPSILON : FLT_EPSILON;
  Norm op{{}, call.real("eps", center ? 1e-5 : rounding), center};
  for (int64_t axis = -std::ssize(call.get("normalized_shape").items); axis < 0; ++axis) op.axes.push_back(axis);
  const Expr scale = call.optional("weight");
  return x.apply(op, {scale, call.optional("bias")});
}

Results group_norm(Call& call) {
  call.ignore({"N", "C", "HxW"});
  const Expr x = call.self();
  const int64_t groups = call.integer(call.has("group") ? "group" : "num_groups");
  require(groups > 0, "it has {} groups", groups);
  Exprs parameters = {call.optional("weight"), call.optional("bias")};
  for (Expr& parameter : parameters) parameter = parameter ? parameter.reshape({groups, -1, 1}) : parameter;
  const Expr grouped = x.reshape({0, groups, fixed_extent(x, 1) / groups, -1});
  return call.shaped(grouped.apply(Norm{{2, 3}, call.real("eps", 1e-5)}, parameters), {x.shape()});
}

Results weight_norm(Call& call) {
  const Expr v = call.self();
  Ints axes = identity_permutation(v.rank());
  // Here -1 stands for no axis at all.
  if (call.integer("dim", 0) != -1) std::erase(axes, call.axis("dim", 0));
  return v * (call.operand("g") / v.reduce(ReduceKind::L2, axes));
}

constexpr SourceOperator operators[] = {
    {"aten._log_softmax", softmax<true>},
    {"aten._native_batch_norm_legit", batch_norm},
    {"aten._native_batch_norm_legit_functional", batch_norm},
    {"aten._native_batch_norm_legit_no_training", batch_norm},
    {"aten._safe_softmax", safe_softmax},
    {"aten._softmax", softmax<false>},
    {"aten._weight_norm", weight_norm},
    {"aten.batch_norm", batch_norm},
    {"aten.group_norm", group_norm},
    {"aten.instance_norm", instance_norm},
    {"aten.layer_norm", layer_norm<true>},
    {"aten.log_softmax", softmax<true>},
    {"aten.native_batch_norm", batch_norm},
    {"aten.native_group_norm", group_norm},
    {"aten.native_layer_norm", layer_norm<true>},
    {"aten.rms_norm", layer_norm<false>},
    {"aten.softmax", softmax<false>},
};

}  // namespace

Family normalization_operators() { return operators; }

}  // namespace plumb::torch
