#pragma once

#include <functional>
#include <string>

#include "runtime/backends/cpu/lowering.h"

// Weights in the forms that the kernels read. A constant is prepared once for all plans, under a key that names the
// arrangement; any other value is prepared by actions of the step.
namespace plumb::cpu {

using Arrange = std::function<View(const View& plain)>;

/// The elements of `arrange(value)`, dense.
Ref arranged(Lowering& plan, ValueId value, const std::string& key, const Arrange& arrange);

/// `arrange(value)` is [matrices..., depth..., columns] with `matrix_axes` leading axes; the result is
/// [matrices...][panel][depth...][panel_columns].
Ref arranged_panels(Lowering& plan, ValueId value, const std::string& key, int matrix_axes, const Arrange& arrange);

/// Of [matrices..., K, N], or of a vector as one column.
Ref matrix_panels(Lowering& plan, ValueId matrix);
/// Of a convolution's filter: a matrix per group, whose depth runs over the taps and then the channels.
Ref filter_panels(Lowering& plan, ValueId filter, int64_t groups);

/// The elements that the panels of one matrix take.
constexpr int64_t panels_size(int64_t depth, int64_t columns) { return depth * round_up(columns, panel_columns); }

}  // namespace plumb::cpu
