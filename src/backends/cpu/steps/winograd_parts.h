#pragma once

#include "backends/cpu/steps/image.h"

// What Winograd's algorithm needs in one dimension and in two.
namespace plumb::cpu {

/// Added to each point's matrix, so that the points do not fall on the same cache sets.
constexpr int64_t skew = 16;

/// A matrix per point, each of `rows` lines of a panel.
inline PointMatrices panel_matrices(float* data, int64_t rows) {
  return {data, rows * panel_columns + skew, panel_columns};
}

/// [panel][taps * inputs][panel_columns]
inline Tensor panels_of_filter(const Constant& filter) {
  return filter.packing() == Packing::FilterPanels ? filter.storage() : pack(Packing::FilterPanels, filter.tensor());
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
  WinogradOutput output(const Context& context, int64_t pixel, int64_t column, int64_t width) const {
    return {context.write(out, pixel, column), width, context.at(bias.plus_floats(column)),
            residual_last ? ConstRows{} : context.read(residual, pixel, column),
            activation.function == Function::Clip ? activation : Activation{}};
  }

  bool needs_own_pass() const { return activation.function > Function::Clip || residual_last; }

  /// That pass.
  void finish(const Context& context, int64_t pixel, int64_t column, Extent extent) const {
    const Rows rows = context.write(out, pixel, column);
    if (activation.function > Function::Clip)
      context.kernels.activate(activation, {rows.data, rows.stride}, rows, extent);
    if (!residual_last) return;
    context.kernels.arithmetic(Arithmetic::Add, {rows.data, rows.stride},
                               {context.read(residual, pixel, column).data, residual.stride}, rows, extent);
  }
};

}  // namespace plumb::cpu
