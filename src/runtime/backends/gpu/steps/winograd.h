#pragma once

#include "runtime/backends/gpu/steps/images.h"

namespace plumb::gpu {

/// A convolution of one group by Winograd's algorithm. `filter` is packed as for the plain form. Returns false, having
/// changed nothing, if that does not suit or pay.
bool emit_winograd(Lowering& plan, const Node& node, const Images& images, const View& filter);

}  // namespace plumb::gpu
