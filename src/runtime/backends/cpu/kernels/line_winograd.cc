#include "runtime/backends/cpu/kernels/declarations.h"
#include "runtime/backends/cpu/kernels/winograd_transforms.h"

namespace plumb::cpu::PLUMB_ISA {
namespace {

/// Returns its first pixel.
PLUMB_INLINE int64_t next_tile(LineTiles& tiles, int64_t left) {
  if (++tiles.phase < tiles.dilation) return left + 1;
  tiles.phase = 0;
  return left + 3 * tiles.dilation + 1;
}

}  // namespace

[[gnu::flatten]] void line_input(const LineTiles& given, ConstRows in, int64_t channels, PointMatrices out) noexcept {
  LineTiles tiles = given;
  int64_t left = tiles.first;
  for (int64_t tile = 0; tile < tiles.count; ++tile, left = next_tile(tiles, left), out.data += out.row_stride) {
    const bool inside = left >= 0 && left + 5 * tiles.dilation < tiles.width;
    for_each_vector(channels, [&](int64_t channel, int count) {
      Vec d[6];
      Vec v[6];
      PLUMB_UNROLL for (int64_t i = 0; i < 6; ++i) {
        const int64_t x = left + i * tiles.dilation;
        d[i] = inside || (x >= 0 && x < tiles.width) ? load(in.data + x * in.stride + channel, count) : Vec{};
      }
      Transform<4>::input(d, v);
      PLUMB_UNROLL for (int64_t i = 0; i < 6; ++i) store(out.data + i * out.point_stride + channel, v[i], count);
    });
  }
}

[[gnu::flatten]] void line_output(const LineTiles& given, PointMatrices sums, const WinogradOutput& target) noexcept {
  LineTiles tiles = given;
  const WinogradOutput output = target;
  const Bounds bounds(output.clip);
  int64_t left = tiles.first;
  for (int64_t tile = 0; tile < tiles.count; ++tile, left = next_tile(tiles, left), sums.data += sums.row_stride) {
    for_each_vector(output.channels, [&](int64_t channel, int count) {
      Vec m[6];
      Vec y[4];
      PLUMB_UNROLL for (int64_t i = 0; i < 6; ++i) m[i] = load(sums.data + i * sums.point_stride + channel);
      Transform<4>::output(m, y);
      const Vec bias = output.bias != nullptr ? load(output.bias + channel, count) : Vec{};
      PLUMB_UNROLL for (int64_t i = 0; i < 4; ++i) {
        const int64_t x = left + i * tiles.dilation;
        if (x >= tiles.width) break;
        Vec value[1] = {y[i] + bias};
        if (output.residual.data != nullptr)
          value[0] += load(output.residual.data + x * output.residual.stride + channel, count);
        bounds.apply(value);
        store(output.out.data + x * output.out.stride + channel, value[0], count);
      }
    });
  }
}

}  // namespace plumb::cpu::PLUMB_ISA
