#include "compiler/importers/torch/operator_table.h"
#include "runtime/ops/generate.h"
#include "runtime/ops/selection.h"

namespace plumb::torch {
namespace {

/// The shape is `size`, or else that of the first argument.
Expr filled(Call& call, Expr value) {
  const Expr model = call.has("self") ? call.self() : Expr();
  if (const Type type = call.result().type(); type.shape && type.is_static()) {
    call.ignore({"size"});
    return value.expand({call.ints(*type.shape)});
  }
  return value.expand({call.has("size") ? call.extents("size") : model.shape()});
}

Results zeros(Call& call) { return filled(call, call.scalar(0)); }
Results ones(Call& call) { return filled(call, call.scalar(1)); }
Results full(Call& call) { return filled(call, call.operand("fill_value")); }
Results fill(Call& call) { return filled(call, call.operand("value")); }

Results copy(Call& call) {
  Expr source = call.operand("src");
  while (source.rank() > call.result().rank()) source = source.squeeze({0});
  return filled(call, source);
}

Results convert(Call& call) {
  call.ignore({"other", "copy"});
  return call.self();
}

Results arange(Call& call) {
  // As in PyTorch, floats are counted in double precision.
  const DType dtype = is_float(call.dtype()) ? DType::Float64 : DType::Int64;
  const Expr end = call.value("end").cast(dtype);
  const Expr start = call.has("start") ? call.value("start").cast(dtype) : end.number(0);
  return start.apply(Range{}, {end, call.has("step") ? call.value("step").cast(dtype) : end.number(1)});
}

Results linspace(Call& call) {
  const Expr start = call.value("start").cast(DType::Float64);
  const Expr steps = call.extents("steps");
  const Expr end = call.value("end").cast(DType::Float64);
  const Expr last = maximum(steps - 1, 1).cast(DType::Float64);
  const Expr index = steps.iota().cast(DType::Float64);
  const Expr step = (end - start) / last;
  // From the nearer end, so that both ends are exact.
  return where(index * 2 < last, start + step * index, end - step * (last - index));
}

Results eye(Call& call) {
  const Expr rows = call.extents("n");
  return equal(rows.iota().unsqueeze({1}), (call.has("m") ? call.extents("m") : rows).iota());
}

Results empty_in_layout(Call& call) {
  call.ignore({"stride", "physical_layout"});
  return zeros(call);
}

Expr in_triangle(bool upper, Expr rows, Expr columns, Expr offset) {
  const Expr diagonal = rows.iota().unsqueeze({1}) + offset;
  return upper ? columns.iota() >= diagonal : columns.iota() <= diagonal;
}

template <bool upper>
Results triangle(Call& call) {
  const Expr x = call.self();
  return where(in_triangle(upper, x.extent(-2), x.extent(-1), call.extent("diagonal", 0)), x, x.number(0));
}

template <bool upper>
Results triangle_indices(Call& call) {
  return in_triangle(upper, call.extents("row"), call.extents("col"), call.extent("offset", 0)).apply(NonZero{});
}

Results fill_diagonal(Call& call) {
  const Expr x = call.self();
  supported_if(x.rank() == 2 && !call.flag("wrap"), "only a matrix's one diagonal is supported");
  return where(equal(x.extent(0).iota().unsqueeze({1}), x.extent(1).iota()), call.operand("fill_value"), x);
}

Results one_hot(Call& call) {
  const Expr x = call.self();
  Expr classes = call.extent("num_classes", -1);
  if (classes.known_scalar() == -1) classes = x.apply(Reduce{ReduceKind::Max, false}) + 1;
  return equal(x.unsqueeze({-1}), classes.iota());
}

Results size(Call& call) { return call.self().extent(call.axis("dim")).as_scalar(); }
Results numel(Call& call) { return product(call.self().shape()).as_scalar(); }
Results item(Call& call) { return call.self().as_scalar(); }

constexpr SourceOperator operators[] = {
    {"aten._local_scalar_dense", item},
    {"aten._to_copy", convert},
    {"aten.alias", convert, Memory::Same},
    {"aten.arange", arange},
    {"aten.clone", convert},
    {"aten.contiguous", convert, Memory::SameIfPossible},
    {"aten.copy", copy},
    {"aten.detach", convert, Memory::Same},
    {"aten.empty", zeros},
    {"aten.empty_like", zeros},
    {"aten.empty_permuted", empty_in_layout},
    {"aten.empty_strided", empty_in_layout},
    {"aten.eye", eye},
    {"aten.fill", fill},
    {"aten.fill_diagonal", fill_diagonal},
    {"aten.full", full},
    {"aten.full_like", full},
    {"aten.item", item},
    {"aten.lift_fresh", convert},
    {"aten.linspace", linspace},
    {"aten.new_empty", zeros},
    {"aten.new_full", full},
    {"aten.new_ones", ones},
    {"aten.new_zeros", zeros},
    {"aten.one_hot", one_hot},
    {"aten.ones", ones},
    {"aten.ones_like", ones},
    {"aten.scalar_tensor", convert},
    {"aten.sym_numel", numel},
    {"aten.sym_size", size},
    {"aten.to", convert, Memory::SameIfPossible},
    {"aten.tril", triangle<false>},
    {"aten.tril_indices", triangle_indices<false>},
    {"aten.triu", triangle<true>},
    {"aten.triu_indices", triangle_indices<true>},
    {"aten.type_as", convert, Memory::SameIfPossible},
    {"aten.zero", zeros},
    {"aten.zeros", zeros},
    {"aten.zeros_like", zeros},
};

}  // namespace

Family creation_operators() { return operators; }

}  // namespace plumb::torch
