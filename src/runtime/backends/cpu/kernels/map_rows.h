#pragma once

#include "runtime/backends/cpu/kernels/declarations.h"
#include "runtime/backends/cpu/simd/pack.h"

namespace plumb::cpu::PLUMB_ISA {

/// Applies a function of packs to every element.
template <class Map>
[[gnu::noinline, gnu::flatten]] void map_rows(ConstRows in, Rows out, Extent extent, Map map) {
  if (in.stride == extent.columns && out.stride == extent.columns) extent = {1, extent.rows * extent.columns};
  for (int64_t row = 0; row < extent.rows; ++row) {
    Real* to = out.data + row * out.stride;
    for_each_pack(in.data + row * in.stride, extent.columns,
                  [&](const auto& x, int64_t i, int count) { store(to + i, map(x), count); });
  }
}

}  // namespace plumb::cpu::PLUMB_ISA
