#include "backends/cpu/kernels/gemm_tile.h"

// F(4x4, 3x3) at the points 0, +-a, +-b and infinity, with a = sqrt(2) / 2 and b = sqrt(2), which lose less
// precision than the usual 1 and 2. The Lagrange denominators sit in the output transform, where they cost least.
namespace plumb::cpu::PLUMB_ISA {
namespace {

constexpr float a = 0.707106781F;
constexpr float b = 1.41421356F;

PLUMB_INLINE void transform_input(const Vec (&d)[6], Vec (&v)[6]) {
  const Vec even_a = mul_add(d[2], -2.0F, d[4]);
  const Vec odd_a = mul_add(d[1], -2.0F, d[3]);
  const Vec even_b = mul_add(d[2], -0.5F, d[4]);
  const Vec odd_b = mul_add(d[1], -0.5F, d[3]);
  v[0] = mul_add(d[2], -2.5F, d[0] + d[4]);
  v[1] = mul_add(odd_a, a, even_a);
  v[2] = mul_add(-odd_a, a, even_a);
  v[3] = mul_add(odd_b, b, even_b);
  v[4] = mul_add(-odd_b, b, even_b);
  v[5] = mul_add(d[3], -2.5F, d[1] + d[5]);
}

PLUMB_INLINE void transform_filter(Vec g0, Vec g1, Vec g2, Vec (&u)[6]) {
  const Vec even_a = mul_add(g2, 0.5F, g0);
  const Vec even_b = mul_add(g2, 2.0F, g0);
  u[0] = g0;
  u[1] = mul_add(g1, a, even_a);
  u[2] = mul_add(-g1, a, even_a);
  u[3] = mul_add(g1, b, even_b);
  u[4] = mul_add(-g1, b, even_b);
  u[5] = g2;
}

PLUMB_INLINE void transform_output(const Vec (&m)[6], Vec (&y)[4]) {
  constexpr float over_a = -2.0F / 3;
  constexpr float over_b = 1.0F / 6;
  const Vec sum_a = m[1] + m[2];
  const Vec difference_a = m[1] - m[2];
  const Vec sum_b = m[3] + m[4];
  const Vec difference_b = m[3] - m[4];
  y[0] = mul_add(sum_a, over_a, mul_add(sum_b, over_b, m[0]));
  y[1] = mul_add(difference_a, over_a * a, difference_b * (over_b * b));
  y[2] = (sum_b - sum_a) * (1.0F / 3);
  y[3] = mul_add(difference_a, over_a * a / 2, mul_add(difference_b, over_b * b * 2, m[5]));
}

/// Calls `body(tile, top, left)` with each tile's first output pixel.
template <class Body>
PLUMB_INLINE void for_each_tile(const WinogradTiles& tiles, Body body) {
  const int64_t per_row = (tiles.x.output + winograd_tile - 1) / winograd_tile;
  int64_t top = tiles.first / per_row * winograd_tile;
  int64_t left = tiles.first % per_row * winograd_tile;
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    body(tile, top, left);
    left += winograd_tile;
    if (left < tiles.x.output) continue;
    left = 0;
    top += winograd_tile;
  }
}

/// `pixel(row, column)` loads one vector of the tile.
template <class Pixel>
PLUMB_INLINE void transform_tile(Pixel pixel, float* out, int64_t point_stride, int count) {
  Vec columns[6][6];
  _Pragma("GCC unroll 1") for (int x = 0; x < 6; ++x) {
    Vec d[6];
    PLUMB_UNROLL for (int y = 0; y < 6; ++y) d[y] = pixel(y, x);
    transform_input(d, columns[x]);
  }
  _Pragma("GCC unroll 1") for (int y = 0; y < 6; ++y) {
    Vec d[6];
    Vec v[6];
    PLUMB_UNROLL for (int x = 0; x < 6; ++x) d[x] = columns[x][y];
    transform_input(d, v);
    PLUMB_UNROLL for (int x = 0; x < 6; ++x, out += point_stride) store(out, v[x], count);
  }
}

struct Multiply {
  PointMatrices tiles;
  PointMatrices filter;
  PointMatrices sums;
  int64_t channels;
  bool accumulate;
  uintptr_t ahead;
  int64_t ahead_step;
};

/// Multiplies `count` groups of `Height` tiles, from tile `first` on, at each of `points` points from `point` on.
template <int Height>
[[gnu::noinline]] void multiply_tiles(Multiply& job, int point, int points, int64_t first, int64_t count) {
  uintptr_t ahead = job.ahead;
  for (const int end = point + points; point < end; ++point) {
    const float* next_row = job.tiles.data + point * job.tiles.point_stride + first * job.tiles.row_stride;
    float* sums = job.sums.data + point * job.sums.point_stride + first * panel_columns;
    for (int64_t group = 0; group < count; ++group, sums += Height * panel_columns) {
      const float* rows[Height];
      PLUMB_UNROLL for (int i = 0; i < Height; ++i, next_row += job.tiles.row_stride) rows[i] = next_row;
      GemmTile<Height, panel_vecs> tile;
      if (job.accumulate) {
        PLUMB_UNROLL for (int i = 0; i < Height * panel_vecs; ++i) tile.sums[i] = load(sums + i * lanes);
      } else {
        PLUMB_UNROLL for (Vec& sum : tile.sums) sum = Vec{};
      }
      const float* line = job.filter.data + point * job.filter.point_stride;
      tile.add_products(rows, 0, job.channels, line, 0, ahead, job.ahead_step);
      PLUMB_UNROLL for (int i = 0; i < Height * panel_vecs; ++i) store(sums + i * lanes, tile.sums[i]);
    }
  }
  job.ahead = ahead;
}

/// Stores the first `height` x `width` pixels of a tile.
PLUMB_INLINE void finish_tile(const float* sums, int64_t point_stride, const WinogradOutput& output,
                              int64_t image_width, int64_t pixel, int64_t channel, int count, int64_t height,
                              int64_t width) {
  Vec columns[6][4];
  _Pragma("GCC unroll 1") for (int x = 0; x < 6; ++x) {
    Vec m[6];
    PLUMB_UNROLL for (int y = 0; y < 6; ++y) m[y] = load(sums + (y * 6 + x) * point_stride);
    transform_output(m, columns[x]);
  }
  const Vec bias = output.bias != nullptr ? load(output.bias + channel, count) : Vec{};
  const Bounds bounds(output.clip);
  _Pragma("GCC unroll 1") for (int y = 0; y < height; ++y, pixel += image_width) {
    Vec m[6];
    Vec row[4];
    PLUMB_UNROLL for (int x = 0; x < 6; ++x) m[x] = columns[x][y];
    transform_output(m, row);
    PLUMB_UNROLL for (Vec& value : row) value += bias;
    if (output.residual.data != nullptr) {
      PLUMB_UNROLL for (int x = 0; x < 4; ++x) {
        if (x < width) row[x] += load(output.residual.data + (pixel + x) * output.residual.stride + channel, count);
      }
    }
    bounds.apply(row);
    PLUMB_UNROLL for (int x = 0; x < 4; ++x) {
      if (x < width) store(output.out.data + (pixel + x) * output.out.stride + channel, row[x], count);
    }
  }
}

}  // namespace

void winograd_input(const WinogradTiles& tiles, ConstRows in, int64_t in_row_stride, int64_t channels,
                    PointMatrices out) noexcept {
  for_each_tile(tiles, [&](int64_t tile, int64_t top, int64_t left) {
    top -= tiles.y.pad;
    left -= tiles.x.pad;
    const int64_t corner = top * in_row_stride + left * in.stride;
    float* row = out.data + tile * out.row_stride;
    const bool inside = top >= 0 && left >= 0 && top + 6 <= tiles.y.input && left + 6 <= tiles.x.input;
    for_each_vector(channels, [&](int64_t channel, int count) {
      const auto pixel = [&](int y, int x) {
        return load(in.data + (corner + y * in_row_stride + x * in.stride + channel), count);
      };
      const auto pixel_or_padding = [&](int y, int x) {
        const bool real = static_cast<uint64_t>(top + y) < static_cast<uint64_t>(tiles.y.input) &&
                          static_cast<uint64_t>(left + x) < static_cast<uint64_t>(tiles.x.input);
        return real ? pixel(y, x) : Vec{};
      };
      if (inside && count == lanes) {
        transform_tile(pixel, row + channel, out.point_stride, count);
      } else {
        transform_tile(pixel_or_padding, row + channel, out.point_stride, count);
      }
    });
  });
}

void winograd_filter(const float* panel, int64_t tap_stride, int64_t channels, PointMatrices out) noexcept {
  for (int64_t at = 0; at < channels * panel_columns; at += lanes) {
    Vec columns[3][6];
    PLUMB_UNROLL for (int x = 0; x < 3; ++x) {
      const float* tap = panel + at + x * tap_stride;
      transform_filter(load(tap), load(tap + 3 * tap_stride), load(tap + 6 * tap_stride), columns[x]);
    }
    float* point = out.data + at;
    PLUMB_UNROLL for (int y = 0; y < 6; ++y) {
      Vec u[6];
      transform_filter(columns[0][y], columns[1][y], columns[2][y], u);
      PLUMB_UNROLL for (int x = 0; x < 6; ++x, point += out.point_stride) store(point, u[x]);
    }
  }
}

void winograd_multiply(PointMatrices tiles, PointMatrices filter, PointMatrices sums, int64_t tile_count,
                       int64_t channels, bool accumulate, const float* prefetch, int64_t prefetch_size) noexcept {
  constexpr int most = most_rows(panel_vecs);
  const TileHeights heights(tile_count, most);
  const int64_t fetches = max<int64_t>(1, winograd_points * heights.count * (channels / 4));
  const int64_t step = min<int64_t>(64, (prefetch_size * static_cast<int64_t>(sizeof(float)) + fetches - 1) / fetches);
  Multiply job{tiles, filter, sums, channels, accumulate, reinterpret_cast<uintptr_t>(prefetch), step};
  const auto run = [&](int point, int points, int64_t height, int64_t first, int64_t count) {
    if (count == 0) return;
    with_constant<most>(height, [&]<int Height>() { multiply_tiles<Height>(job, point, points, first, count); });
  };
  // With two heights, each point is finished before the next, while its filter is in the first-level cache.
  const int points = heights.taller == 0 || heights.taller == heights.count ? winograd_points : 1;
  for (int point = 0; point < winograd_points; point += points) {
    run(point, points, heights.height + 1, 0, heights.taller);
    run(point, points, heights.height, heights.taller * (heights.height + 1), heights.count - heights.taller);
  }
}

void winograd_output(const WinogradTiles& tiles, PointMatrices sums, const WinogradOutput& given) noexcept {
  const WinogradOutput output = given;
  const int64_t image_width = tiles.x.output;
  for_each_tile(tiles, [&](int64_t tile, int64_t top, int64_t left) {
    const int64_t height = min<int64_t>(winograd_tile, tiles.y.output - top);
    const int64_t width = min<int64_t>(winograd_tile, image_width - left);
    for_each_vector(output.channels, [&](int64_t channel, int count) {
      finish_tile(sums.data + tile * panel_columns + channel, sums.point_stride, output, image_width,
                  top * image_width + left, channel, count, height, width);
    });
  });
}

}  // namespace plumb::cpu::PLUMB_ISA
