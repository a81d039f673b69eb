#include "runtime/backends/cpu/kernels/declarations.h"
#include "runtime/backends/cpu/kernels/winograd_transforms.h"
#include "runtime/backends/cpu/simd/neon_tile.h"

// The transforms of F(4x4, 3x3) on whole vectors of channels. Nearly all of a tile fits the registers, so they are
// straight code, with nothing to decide for each pixel.
namespace plumb::cpu::PLUMB_ISA {
namespace {

constexpr int size = 4;
constexpr int side = 6;

/// Each moves on by `stride`, and hides the address, or the compiler would keep a spilled table of them.
PLUMB_INLINE Vec load_next(const Real*& from, int64_t stride) {
  const auto x = load_near<0, Vec>(from);
  from += stride;
  asm("" : "+r"(from));
  return x;
}
PLUMB_INLINE void store_next(Real*& to, int64_t stride, Vec x) {
  store_at(to, x);
  to += stride;
  asm("" : "+r"(to));
}

}  // namespace

void winograd_input_tile(const Real* const* pixels, int64_t channels, Real* out, int64_t point_stride) noexcept {
  for (int64_t channel = 0; channel < channels; channel += lanes) {
    Vec columns[side][side];
    // Keeps the table in memory.
    asm("" : "+r"(pixels));
    PLUMB_UNROLL for (int x = 0; x < side; ++x) {
      Vec d[side];
      PLUMB_UNROLL for (int y = 0; y < side; ++y) d[y] =
          load_in_order<16, Vec>(pixels[y * side + x], channel * static_cast<int64_t>(sizeof(Real)));
      Transform<size>::input(d, columns[x]);
    }
    Real* to = out + channel;
    PLUMB_UNROLL for (int y = 0; y < side; ++y) {
      Vec d[side];
      Vec v[side];
      PLUMB_UNROLL for (int x = 0; x < side; ++x) d[x] = columns[x][y];
      Transform<size>::input(d, v);
      PLUMB_UNROLL for (const Vec& point : v) store_next(to, point_stride, point);
    }
  }
}

void winograd_output_tile(const Real* sums, int64_t point_stride, const WinogradOutput& output, int64_t pixel,
                          int64_t image_width, Extent extent) noexcept {
  const Bounds bounds(output.clip);
  const int64_t out_stride = output.out.stride;
  const int64_t residual_stride = output.residual.stride;
  for (int64_t channel = 0; channel + lanes <= output.channels; channel += lanes) {
    Vec rows[side][size];
    const Real* from = sums + channel;
    PLUMB_UNROLL for (int y = 0; y < side; ++y) {
      Vec m[side];
      PLUMB_UNROLL for (Vec& point : m) point = load_next(from, point_stride);
      Transform<size>::output(m, rows[y]);
    }
    Vec pixels[size * size];
    const Vec bias = output.bias != nullptr ? load(output.bias + channel) : Vec{};
    PLUMB_UNROLL for (int x = 0; x < size; ++x) {
      Vec m[side];
      Vec column[size];
      PLUMB_UNROLL for (int y = 0; y < side; ++y) m[y] = rows[y][x];
      Transform<size>::output(m, column);
      PLUMB_UNROLL for (int y = 0; y < size; ++y) pixels[y * size + x] = column[y] + bias;
    }
    if (output.residual.data != nullptr) {
      PLUMB_UNROLL for (int y = 0; y < size; ++y) {
        if (y > 0 && y >= extent.rows) continue;
        const Real* residual = output.residual.data + (pixel + y * image_width) * residual_stride + channel;
        PLUMB_UNROLL for (int x = 0; x < size; ++x) {
          if (x == 0 || x < extent.columns) pixels[y * size + x] += load_next(residual, residual_stride);
        }
      }
    }
    bounds.apply(pixels);
    PLUMB_UNROLL for (int y = 0; y < size; ++y) {
      if (y > 0 && y >= extent.rows) break;
      Real* to = output.out.data + (pixel + y * image_width) * out_stride + channel;
      if (extent.columns == size) {
        PLUMB_UNROLL for (int x = 0; x < size; ++x) store_next(to, out_stride, pixels[y * size + x]);
        continue;
      }
      PLUMB_UNROLL for (int x = 0; x < size - 1; ++x) {
        if (x == 0 || x < extent.columns) store_next(to, out_stride, pixels[y * size + x]);
      }
    }
  }
}

}  // namespace plumb::cpu::PLUMB_ISA
