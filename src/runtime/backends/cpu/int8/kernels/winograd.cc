#include "runtime/backends/cpu/int8/kernels/declarations.h"

// Winograd's F(4x4, 3x3) in integers, and exact. Inputs of at most 128 in magnitude grow 100 times, which int16 holds.
// The filters are scaled to whole numbers, so the result is 576 times the sum, modulo 2^32.
namespace plumb::cpu::int8::PLUMB_ISA {
namespace {

PLUMB_INLINE void transform_input(const WordVector (&d)[6], WordVector (&out)[6]) {
  const WordVector even = d[4] - 4 * d[2];
  const WordVector odd = d[3] - 4 * d[1];
  const WordVector far = d[4] - d[2];
  const WordVector near = d[3] - d[1];
  out[0] = 4 * (d[0] - d[2]) + far;
  out[1] = even + odd;
  out[2] = even - odd;
  out[3] = far + 2 * near;
  out[4] = far - 2 * near;
  out[5] = d[5] - d[3] - 4 * near;
}

PLUMB_INLINE void transform_output(const Ints (&m)[6], Ints (&out)[4]) {
  const Ints near_sum = wrapping_add(m[1], m[2]);
  const Ints near_difference = wrapping_sub(m[1], m[2]);
  const Ints far_sum = wrapping_add(m[3], m[4]);
  const Ints far_difference = wrapping_sub(m[3], m[4]);
  out[0] = wrapping_add(wrapping_add(m[0], near_sum), far_sum);
  out[1] = wrapping_add(near_difference, wrapping_add(far_difference, far_difference));
  out[2] = wrapping_add(near_sum, far_sum << splat(2));
  // The filter's last point is scaled four times less than the others, to fit int16.
  out[3] = wrapping_add(wrapping_add(near_difference, far_difference << splat(3)), m[5] << splat(2));
}

/// Exact for a quotient below 2^25 in magnitude, since 576 = 9 * 64 and 9 has an inverse modulo 2^32.
PLUMB_INLINE Ints divide_by_576(Ints x) { return wrapping_mul(x, splat(0x38e38e39)) >> splat(6); }

}  // namespace

void winograd_input(const TilePixels& in, Bytes points) noexcept {
  const TilePixels tile = in;
  for (int64_t byte = 0; byte < 2 * tile.channels; byte += vector_bytes) {
    WordVector rows[6][6];
    WordVector line[6];
    for (int64_t y = 0; y < 6; ++y) {
      const uint8_t* from = tile.pixels.data + y * tile.row_stride + byte;
      PLUMB_UNROLL for (int x = 0; x < 6; ++x) line[x] = load<WordVector>(from + x * tile.pixels.stride);
      transform_input(line, rows[y]);
    }
    for (int64_t x = 0; x < 6; ++x) {
      WordVector column[6];
      PLUMB_UNROLL for (int y = 0; y < 6; ++y) line[y] = rows[y][x];
      transform_input(line, column);
      PLUMB_UNROLL for (int64_t y = 0; y < 6; ++y) store(points.data + (6 * y + x) * points.stride + byte, column[y]);
    }
  }
}

void winograd_output(ConstBytes points, const Scaling& scaling, int64_t first_channel, const TilePixels& out) noexcept {
  const TilePixels tile = out;
  const Narrower narrow(scaling.narrowing);
  for (int64_t channel = 0; channel < tile.channels; channel += lanes) {
    Ints columns[6][4];
    Ints line[6];
    for (int64_t x = 0; x < 6; ++x) {
      PLUMB_UNROLL for (int64_t y = 0; y < 6; ++y) line[y] =
          load<Ints>(points.data + (6 * y + x) * points.stride + 4 * channel);
      transform_output(line, columns[x]);
    }
    const auto bias = load<Ints>(scaling.bias + first_channel + channel);
    for (int64_t y = 0; y < tile.extent.rows; ++y) {
      Ints sums[4];
      PLUMB_UNROLL for (int x = 0; x < 6; ++x) line[x] = columns[x][y];
      transform_output(line, sums);
      PLUMB_UNROLL for (Ints& sum : sums) sum = wrapping_add(divide_by_576(sum), bias);
      store_rows<lanes>(finish_quantized(sums, scaling, first_channel + channel, narrow),
                        {tile.pixels.data + y * tile.row_stride + channel, tile.pixels.stride}, tile.extent.columns,
                        min<int64_t>(tile.channels - channel, lanes));
    }
  }
}

}  // namespace plumb::cpu::int8::PLUMB_ISA
