#pragma once

#include "runtime/backends/gpu/steps/steps.h"
#include "runtime/ops/convolution.h"

namespace plumb::gpu {

/// The operands of a windowed operator as [N, H, W, C]. One spatial axis is taken as W.
struct Images {
  View x;
  View y;
  Epilogue epilogue;
  WindowAxis down;
  WindowAxis across;
};

/// Also decides where the step writes `epilogue.result`.
Images images_of(Lowering& plan, const View& input, Layout layout, const std::vector<WindowAxis>& axes,
                 Epilogue epilogue);

WindowParameters parameters_of(const Images& images, int64_t groups, const View& filter);
inline ProductShape shape_of(const WindowParameters& p) {
  return {p.batches, p.rows, p.columns, p.depth, int64_t{p.down.taps} * p.across.taps};
}
/// The flags that tell a kernel of the epilogue, and of which operands are in quads.
int flags_of(const Images& images, const WindowParameters& p);
/// Of the window kernel.
Workload window_load(const Images& images);

/// `c` is the residual, or the factors of quantised sums.
void emit_window(Lowering& plan, const Variant& variant, const WindowParameters& p, const Workload& load,
                 const Images& images, const View& filter, const View& c);

}  // namespace plumb::gpu
