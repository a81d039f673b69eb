#include "runtime/backends/cpu/kernels/declarations.h"

namespace plumb::cpu::PLUMB_ISA {
namespace {

/// Transposes up to `lanes` x `lanes` elements. Each round of zips moves one bit of the row index to the column index.
PLUMB_INLINE void transpose_block(ConstRows in, Rows out, int rows, int columns) {
  Vec block[lanes];
  PLUMB_UNROLL for (int i = 0; i < lanes; ++i, in.data += in.stride) {
    // Hides the address, or the compiler keeps a spilled table of them.
    asm("" : "+r"(in.data));
    block[i] = i < rows ? load(in.data, columns) : Vec{};
  }
  PLUMB_UNROLL for (int round = 0; round < __builtin_ctz(lanes); ++round) {
    Vec zipped[lanes];
    PLUMB_UNROLL for (int i = 0; i < lanes / 2; ++i) {
      zipped[2 * i] = zip_low(block[i], block[i + lanes / 2]);
      zipped[2 * i + 1] = zip_high(block[i], block[i + lanes / 2]);
    }
    PLUMB_UNROLL for (int i = 0; i < lanes; ++i) block[i] = zipped[i];
  }
  PLUMB_UNROLL for (int i = 0; i < lanes; ++i, out.data += out.stride) {
    asm("" : "+r"(out.data));
    if (i < columns) store(out.data, block[i], rows);
  }
}

/// For fewer rows or columns than a vector has lanes.
[[gnu::noinline]] void transpose_narrow(ConstRows in, Rows out, Extent extent) {
  for (int64_t row = 0; row < extent.rows; row += lanes) {
    for (int64_t column = 0; column < extent.columns; column += lanes) {
      transpose_block({in.data + row * in.stride + column, in.stride},
                      {out.data + column * out.stride + row, out.stride},
                      static_cast<int>(min<int64_t>(lanes, extent.rows - row)),
                      static_cast<int>(min<int64_t>(lanes, extent.columns - column)));
    }
  }
}

}  // namespace

void transpose(ConstRows in, Rows out, Extent extent) noexcept {
  if (extent.rows < lanes || extent.columns < lanes) return transpose_narrow(in, out, extent);
  // A band of this many rows fills whole cache lines of the output.
  constexpr int64_t band = 32;
  for (int64_t top = 0; top < extent.rows; top += band) {
    for (int64_t left = 0; left < extent.columns; left += lanes) {
      // The last blocks are moved back to overlap those before, so none is partial.
      const int64_t column = min(left, extent.columns - lanes);
      for (int64_t next = top; next < min(top + band, extent.rows); next += lanes) {
        const int64_t row = min(next, extent.rows - lanes);
        transpose_block({in.data + row * in.stride + column, in.stride},
                        {out.data + column * out.stride + row, out.stride}, lanes, lanes);
      }
    }
  }
}

void interleave(ConstRows a, ConstRows b, Rows out, Extent extent) noexcept {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const Real* first = a.data + row * a.stride;
    const Real* second = b.data + row * b.stride;
    Real* to = out.data + row * out.stride;
    if (extent.columns < lanes) {
      for (int64_t i = 0; i < extent.columns; ++i) {
        __builtin_memcpy(to + 2 * i, first + i, sizeof(Real));
        __builtin_memcpy(to + 2 * i + 1, second + i, sizeof(Real));
      }
      continue;
    }
    const int64_t last = extent.columns - lanes;
    for (int64_t i = 0;; i = min(i + lanes, last)) {
      const Vec x = load(first + i);
      const Vec y = load(second + i);
      store(to + 2 * i, zip_low(x, y));
      store(to + 2 * i + lanes, zip_high(x, y));
      if (i == last) break;
    }
  }
}

}  // namespace plumb::cpu::PLUMB_ISA
