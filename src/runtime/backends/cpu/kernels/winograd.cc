#include "runtime/backends/cpu/kernels/gemm_tile.h"
#include "runtime/backends/cpu/kernels/winograd_transforms.h"

namespace plumb::cpu::PLUMB_ISA {
namespace {

/// Calls `body(tile, top, left)` with each tile's first output pixel.
template <int Size, class Body>
PLUMB_INLINE void for_each_tile(const WinogradTiles& tiles, Body body) {
  const int64_t per_row = (tiles.x.output + Size - 1) / Size;
  int64_t top = tiles.first / per_row * Size;
  int64_t left = tiles.first % per_row * Size;
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    body(tile, top, left);
    left += Size;
    if (left < tiles.x.output) continue;
    left = 0;
    top += Size;
  }
}

/// `pixel(row, column)` loads one vector of the tile.
template <int Size, class Pixel>
PLUMB_INLINE void transform_tile(Pixel pixel, Real* out, int64_t point_stride, int count) {
  Vec columns[Size + 2][Size + 2];
  _Pragma("GCC unroll 1") for (int x = 0; x < Size + 2; ++x) {
    Vec d[Size + 2];
    PLUMB_UNROLL for (int y = 0; y < Size + 2; ++y) d[y] = pixel(y, x);
    Transform<Size>::input(d, columns[x]);
  }
  _Pragma("GCC unroll 1") for (int y = 0; y < Size + 2; ++y) {
    Vec d[Size + 2];
    Vec v[Size + 2];
    PLUMB_UNROLL for (int x = 0; x < Size + 2; ++x) d[x] = columns[x][y];
    Transform<Size>::input(d, v);
    PLUMB_UNROLL for (int x = 0; x < Size + 2; ++x, out += point_stride) store(out, v[x], count);
  }
}

/// `mix(g0, g1, g2)` gives this row's share of a column of taps.
template <int Size, class Mix>
PLUMB_INLINE void transform_filter_row(const Real* panel, int64_t tap_stride, int64_t channels, PointMatrices out,
                                       Mix mix) {
  for (int64_t at = 0; at < channels * panel_columns; at += lanes) {
    Vec mixed[3];
    PLUMB_UNROLL for (int x = 0; x < 3; ++x) {
      const Real* tap = panel + at + x * tap_stride;
      mixed[x] = mix(load(tap), load(tap + 3 * tap_stride), load(tap + 6 * tap_stride));
    }
    Vec u[Size + 2];
    Transform<Size>::filter(mixed[0], mixed[1], mixed[2], u);
    PLUMB_UNROLL for (int x = 0; x < Size + 2; ++x) store(out.data + at + x * out.point_stride, u[x]);
  }
}

/// Multiplies `count` groups of `Height` tiles, from tile `first` on, at each of `points` points from `point` on.
template <int Height>
[[gnu::noinline]] void multiply_tiles(const WinogradProduct& job, Lookahead& lookahead, int point, int points,
                                      int64_t first, int64_t count) {
  Lookahead ahead = lookahead;
  for (const int end = point + points; point < end; ++point) {
    const Real* next_row = job.tiles.data + point * job.tiles.point_stride + first * job.tiles.row_stride;
    Real* sums = job.sums.data + point * job.sums.point_stride + first * panel_columns;
    for (int64_t group = 0; group < count; ++group, sums += Height * panel_columns) {
      const Real* rows[Height];
      PLUMB_UNROLL for (int i = 0; i < Height; ++i, next_row += job.tiles.row_stride) rows[i] = next_row;
      GemmTile<Height, panel_vecs> tile;
      if (job.accumulate) {
        PLUMB_UNROLL for (int i = 0; i < Height * panel_vecs; ++i) tile.sums[i] = load(sums + i * lanes);
      } else {
        tile.clear();
      }
      const Real* line = job.filter.data + point * job.filter.point_stride;
      tile.add_run(rows, job.channels, line, 0, ahead);
      PLUMB_UNROLL for (int i = 0; i < Height * panel_vecs; ++i) store(sums + i * lanes, tile.sums[i]);
    }
  }
  lookahead = ahead;
}

/// Stores the first `height` x `width` pixels of a tile.
template <int Size>
PLUMB_INLINE void finish_tile(const Real* sums, int64_t point_stride, const WinogradOutput& output, int64_t image_width,
                              int64_t pixel, int64_t channel, int count, int64_t height, int64_t width) {
  Vec columns[Size + 2][Size];
  _Pragma("GCC unroll 1") for (int x = 0; x < Size + 2; ++x) {
    Vec m[Size + 2];
    PLUMB_UNROLL for (int y = 0; y < Size + 2; ++y) m[y] = load(sums + (y * (Size + 2) + x) * point_stride);
    Transform<Size>::output(m, columns[x]);
  }
  const Vec bias = output.bias != nullptr ? load(output.bias + channel, count) : Vec{};
  const Bounds bounds(output.clip);
  _Pragma("GCC unroll 1") for (int y = 0; y < height; ++y, pixel += image_width) {
    Vec m[Size + 2];
    Vec row[Size];
    PLUMB_UNROLL for (int x = 0; x < Size + 2; ++x) m[x] = columns[x][y];
    Transform<Size>::output(m, row);
    PLUMB_UNROLL for (Vec& value : row) value += bias;
    if (output.residual.data != nullptr) {
      PLUMB_UNROLL for (int x = 0; x < Size; ++x) {
        if (x < width) row[x] += load(output.residual.data + (pixel + x) * output.residual.stride + channel, count);
      }
    }
    bounds.apply(row);
    PLUMB_UNROLL for (int x = 0; x < Size; ++x) {
      if (x < width) store(output.out.data + (pixel + x) * output.out.stride + channel, row[x], count);
    }
  }
}

template <int Size>
void transform_inputs(const WinogradTiles& tiles, ConstRows in, int64_t in_row_stride, int64_t channels,
                      PointMatrices out) noexcept {
  for_each_tile<Size>(tiles, [&](int64_t tile, int64_t top, int64_t left) {
    top -= tiles.y.pad;
    left -= tiles.x.pad;
    const int64_t corner = top * in_row_stride + left * in.stride;
    Real* row = out.data + tile * out.row_stride;
    const bool inside = top >= 0 && left >= 0 && top + Size + 2 <= tiles.y.input && left + Size + 2 <= tiles.x.input;
    int64_t done = 0;
#ifdef PLUMB_MULTIPLIES_BY_LANE
    constexpr int64_t most_channels = 256;
    static constexpr Real padding[most_channels] = {};
    for (int64_t some; Size == 4 && (some = min(channels - done, most_channels) & -lanes) > 0; done += some) {
      const Real* pixels[(Size + 2) * (Size + 2)];
      for (int64_t y = 0; y < Size + 2; ++y) {
        const Real* line = in.data + (corner + y * in_row_stride + done);
        const uint64_t width =
            static_cast<uint64_t>(top + y) < static_cast<uint64_t>(tiles.y.input) ? tiles.x.input : 0;
        PLUMB_UNROLL for (int x = 0; x < Size + 2; ++x) pixels[y * (Size + 2) + x] =
            static_cast<uint64_t>(left + x) < width ? line + x * in.stride : padding;
      }
      winograd_input_tile(pixels, some, row + done, out.point_stride);
    }
#endif
    for_each_vector(channels - done, [&](int64_t channel, int count) {
      channel += done;
      const auto pixel = [&](int y, int x) {
        return load(in.data + (corner + y * in_row_stride + x * in.stride + channel), count);
      };
      const auto pixel_or_padding = [&](int y, int x) {
        const bool real = static_cast<uint64_t>(top + y) < static_cast<uint64_t>(tiles.y.input) &&
                          static_cast<uint64_t>(left + x) < static_cast<uint64_t>(tiles.x.input);
        return real ? pixel(y, x) : Vec{};
      };
      if (inside && count == lanes) {
        transform_tile<Size>(pixel, row + channel, out.point_stride, count);
      } else {
        transform_tile<Size>(pixel_or_padding, row + channel, out.point_stride, count);
      }
    });
  });
}

template <int Size>
void transform_filters(const Real* panel, int64_t tap_stride, int64_t channels, int row, PointMatrices out) noexcept {
  const auto run = [&](auto mix) { transform_filter_row<Size>(panel, tap_stride, channels, out, mix); };
  if (row == 0) return run([](Vec g0, Vec, Vec) { return g0; });
  if (row == Size + 1) return run([](Vec, Vec, Vec g2) { return g2; });
  const float point = Transform<Size>::points[row];
  const float square = Transform<Size>::squares[row];
  run([=](Vec g0, Vec g1, Vec g2) { return mul_add(g1, point, mul_add(g2, square, g0)); });
}

template <int Size>
void transform_outputs(const WinogradTiles& tiles, PointMatrices sums, const WinogradOutput& given) noexcept {
  const WinogradOutput output = given;
  const int64_t image_width = tiles.x.output;
  for_each_tile<Size>(tiles, [&](int64_t tile, int64_t top, int64_t left) {
    const int64_t height = min<int64_t>(Size, tiles.y.output - top);
    const int64_t width = min<int64_t>(Size, image_width - left);
    int64_t done = 0;
#ifdef PLUMB_MULTIPLIES_BY_LANE
    if constexpr (Size == 4) {
      winograd_output_tile(sums.data + tile * panel_columns, sums.point_stride, output, top * image_width + left,
                           image_width, {height, width});
      done = output.channels & -lanes;
    }
#endif
    for_each_vector(output.channels - done, [&](int64_t channel, int count) {
      channel += done;
      finish_tile<Size>(sums.data + tile * panel_columns + channel, sums.point_stride, output, image_width,
                        top * image_width + left, channel, count, height, width);
    });
  });
}

}  // namespace

void winograd_input(const WinogradTiles& tiles, ConstRows in, int64_t in_row_stride, int64_t channels,
                    PointMatrices out) noexcept {
  (tiles.size == 2 ? transform_inputs<2> : transform_inputs<4>)(tiles, in, in_row_stride, channels, out);
}

void winograd_filter(int tile_size, const Real* panel, int64_t tap_stride, int64_t channels, int row,
                     PointMatrices out) noexcept {
  (tile_size == 2 ? transform_filters<2> : transform_filters<4>)(panel, tap_stride, channels, row, out);
}

void winograd_multiply(const WinogradProduct& job) noexcept {
  constexpr int most = most_rows(panel_vecs);
  const TileHeights heights(job.tile_count, most);
  const int64_t fetches = max<int64_t>(1, job.points * heights.count * (job.channels / 4));
  const int64_t bytes = job.prefetch_size * static_cast<int64_t>(sizeof(Real));
  Lookahead ahead{reinterpret_cast<uintptr_t>(job.prefetch), min<int64_t>(64, (bytes + fetches - 1) / fetches)};
  const auto run = [&](int point, int points, int64_t height, int64_t first, int64_t count) {
    if (count == 0) return;
    with_constant<most>(height, [&]<int Height>() { multiply_tiles<Height>(job, ahead, point, points, first, count); });
  };
  // With two heights, each point is finished before the next, while its filter is in the L1 cache.
  const int points = heights.taller == 0 || heights.taller == heights.count ? job.points : 1;
  for (int point = 0; point < job.points; point += points) {
    run(point, points, heights.height + 1, 0, heights.taller);
    run(point, points, heights.height, heights.taller * (heights.height + 1), heights.count - heights.taller);
  }
}

void winograd_output(const WinogradTiles& tiles, PointMatrices sums, const WinogradOutput& output) noexcept {
  (tiles.size == 2 ? transform_outputs<2> : transform_outputs<4>)(tiles, sums, output);
}

}  // namespace plumb::cpu::PLUMB_ISA
