#include "runtime/backends/cpu/int8/kernels/declarations.h"

namespace plumb::cpu::int8::PLUMB_ISA {
namespace {

template <class Visit>
PLUMB_INLINE void for_each_pixel(const Patch& patch, Visit visit) {
  for (int64_t y = 0; y < patch.pixels.rows; ++y) {
    for (int64_t x = 0; x < patch.pixels.columns; ++x)
      visit(patch.data + y * patch.row_stride + x * patch.pixel_stride);
  }
}

template <class Vector>
PLUMB_INLINE void maximum_by(const Patch& patch, uint8_t* out) {
  for_each_piece(patch.channels, sizeof(Vector), [&](int64_t channel) {
    Vector largest{};
    for_each_pixel(patch, [&](const uint8_t* pixel) {
      const Vector x = load<Vector>(pixel + channel) ^ patch.flip;
      largest = x > largest ? x : largest;
    });
    store<Vector>(out + channel, largest ^ patch.flip);
  });
}

}  // namespace

void maximum(const Patch& patch, uint8_t* out) noexcept {
  using Narrow = uint8_t __attribute__((vector_size(16)));
  const Patch copy = patch;
  if (patch.channels >= vector_bytes) return maximum_by<ByteVector>(copy, out);
  patch.channels >= 16 ? maximum_by<Narrow>(copy, out) : maximum_by<uint8_t>(copy, out);
}

void average(const Patch& patch, int32_t offset, const Scaling& scaling, uint8_t* out) noexcept {
  const Narrower narrow(scaling.narrowing);
  const Ints flip = splat(int32_t{patch.flip});
  const int64_t count = min<int64_t>(patch.channels, block_bytes);
  for_each_piece(patch.channels, count, [&](int64_t channel) {
    Ints sums[4] = {splat(offset), splat(offset), splat(offset), splat(offset)};
    uint8_t few[block_bytes] = {};
    for_each_pixel(
        patch, [&](const uint8_t* pixel) __attribute__((always_inline)) {
          if (count < block_bytes) copy_few(few, pixel, count);
          const uint8_t* from = count < block_bytes ? few : pixel + channel;
          PLUMB_UNROLL for (int64_t i = 0; i < 4; ++i) sums[i] = wrapping_add(sums[i], widen(from + i * lanes) ^ flip);
        });
    store_rows<block_bytes>(finish_quantized(sums, scaling, 0, narrow), {out + channel}, 1, count);
  });
}

}  // namespace plumb::cpu::int8::PLUMB_ISA
