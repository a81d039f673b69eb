#pragma once

#include <span>

#include "runtime/backends/cpu/steps/image.h"
#include "runtime/core/convert.h"

// What Winograd's algorithm needs in one dimension and in two.
namespace plumb::cpu {

/// Added to each point's matrix, so that the points do not fall on the same cache sets.
constexpr int64_t skew = 16;

/// What one point's matrix takes, with `rows` lines of a panel.
constexpr int64_t panel_point_size(int64_t rows) { return rows * panel_columns + skew; }

template <class T>
PointMatricesOf<T> panel_matrices(T* data, int64_t rows) {
  return {data, panel_point_size(rows), panel_columns};
}

inline double direct_cycles(const Lowering& plan, const ImageNode& conv) {
  const int64_t outputs =
      conv.images * conv.groups * conv.output_pixels() * round_up(conv.group_outputs(), plan.lanes());
  return static_cast<double>(outputs) * static_cast<double>(conv.taps() * conv.group_inputs()) *
         multiply_add_cycles(plan);
}

/// [panel][taps * inputs][panel_columns], in float32.
inline Tensor panels_of_filter(const Lowering& plan, const ImageNode& conv) {
  const ValueId filter = conv.node->inputs[1];
  const Constant& stored = *plan.graph().constant(filter);
  return stored.packing() == Packing::FilterPanels
             ? stored.storage()
             : pack(Packing::FilterPanels, convert(stored.tensor(), DType::Float32));
}

/// All that follows the products.
struct WinogradTail {
  Ref bias;
  RowsRef residual;
  bool residual_last = false;
  Activation activation;
  RowsRef out;

  static WinogradTail of(Lowering& plan, const ImageNode& conv, const Epilogue& epilogue) {
    return {plan.dense(conv.node->input(2)), residual_rows(plan, epilogue, conv.order), epilogue.residual_last,
            epilogue.activation, RowsRef(plan.result(epilogue.result, Fit::Rows, conv.order))};
  }

  /// What an output transform does, for `width` channels.
  template <class T = float>
  WinogradOutputOf<T> output(const RunContext& context, int64_t pixel, int64_t column, int64_t width) const {
    return {context.write<T>(out, pixel, column), width, context.at<T>(bias, column),
            residual_last ? RowsOf<const T>{} : context.read<T>(residual, pixel, column),
            activation.function == Function::Clip ? activation : Activation{}};
  }

  bool needs_own_pass() const { return activation.function > Function::Clip || residual_last; }

  /// That pass.
  template <class T = float>
  void finish(const RunContext& context, int64_t pixel, int64_t column, Extent extent) const {
    const RowsOf<T> rows = context.write<T>(out, pixel, column);
    if (activation.function > Function::Clip)
      context.kernels.of<T>().activate(activation, {rows.data, rows.stride}, rows, extent);
    if (!residual_last) return;
    context.kernels.of<T>().arithmetic(Arithmetic::Add, {rows.data, rows.stride},
                                       {context.read<T>(residual, pixel, column).data, residual.stride}, rows, extent);
  }
};

/// A tile along one axis: its outputs, and the filter's taps with any zeros that were added to them.
struct WinogradSpan {
  int64_t outputs = 1;
  int64_t taps = 1;
};

/// Follows a Winograd action, and computes directly those outputs that pixels outside their windows have spoilt.
/// `spans` are for the last axes.
void emit_winograd_repair(Lowering& plan, const ImageNode& conv, const View& input, const WinogradTail& tail,
                          std::span<const WinogradSpan> spans);
/// When it finds nothing to do.
double winograd_repair_cycles(const Lowering& plan, const ImageNode& conv);

}  // namespace plumb::cpu
