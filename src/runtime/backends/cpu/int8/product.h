#pragma once

#include "runtime/backends/cpu/int8/layer.h"

namespace plumb::cpu::int8 {

/// The left operand of a product. Strides and offsets count bytes.
struct ProductRows {
  Ref start;
  Ints line_offsets = {0};
  int64_t width = 0;  ///< Rows in a line.
  int64_t stride = 0;
  Ints segment_offsets = {0};
  /// If not 0, the one line is of plain levels with this many columns, and each task brings its rows into `form`.
  int64_t plain_columns = 0;
  OperandForm form;
};

/// Constant weights as panels of bytes where that is exact, and otherwise of int16.
Packed constant_panels(const Lowering& plan, const PackedLayer& layer, int64_t groups, int64_t run_taps);

/// For a view that fits `Fit::Rows`. It is read where it lies if it needs no change.
ProductRows plain_rows(const View& input, const OperandForm& form, const PanelShape& shape);

/// `out` fits `Fit::Rows`.
void emit_product(Lowering& plan, const PackedLayer& layer, ProductRows rows, const PanelShape& shape,
                  const Packed& packed, const View& out);

}  // namespace plumb::cpu::int8
