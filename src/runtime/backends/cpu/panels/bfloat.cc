#include "runtime/backends/cpu/panels/loads.h"
#include "runtime/backends/cpu/simd/neon_tile.h"

// BFMMLA multiplies two rows by two columns, four elements deep, and sums in float32. So both operands are laid out as
// such pairs: a vector holds four elements of one row or column, and then four of the next.
namespace plumb::cpu::PLUMB_ISA {
namespace {

constexpr int step = 4;
constexpr int column_pairs = panel_columns / 2;
constexpr int tile_pairs = 3;

struct PairProduct {
  using Sums = float32x4_t;
  static constexpr int sums_per_vec = 1;
  static constexpr int step_bytes = sizeof(uint16x8_t);

  template <int Step>
  PLUMB_INLINE static void add(Sums* sums, uint8x16_t weights, uint8x16_t x) {
    asm volatile("bfmmla %0.4s, %1.8h, %2.8h" : "+w"(*sums) : "w"(x), "w"(weights));
  }
};

/// Writes [step][pair of columns].
[[gnu::noinline]] void pair_columns(const uint8_t* panel, int64_t depth, uint32x4_t* out) {
  for (int64_t k = 0; k < depth; k += step) {
    PLUMB_UNROLL for (int half = 0; half < 2; ++half) {
      uint16x8_t lines[step];
      PLUMB_UNROLL for (int i = 0; i < step; ++i) {
        lines[i] = k + i < depth ? load_as<uint16x8_t>(panel + ((k + i) * 2 + half) * sizeof lines[i]) : uint16x8_t{};
      }
      const uint16x8x2_t early = vzipq_u16(lines[0], lines[1]);
      const uint16x8x2_t late = vzipq_u16(lines[2], lines[3]);
      PLUMB_UNROLL for (int i = 0; i < 2; ++i) {
        *out++ = vzip1q_u32(vreinterpretq_u32_u16(early.val[i]), vreinterpretq_u32_u16(late.val[i]));
        *out++ = vzip2q_u32(vreinterpretq_u32_u16(early.val[i]), vreinterpretq_u32_u16(late.val[i]));
      }
    }
  }
}

/// Writes all of a tile's rows. One that is too tall repeats the last pair.
[[gnu::noinline]] void multiply_tile(const uint16x8_t* in, int64_t pairs, int64_t steps, const uint32x4_t* columns,
                                     Rows out) {
  const void* rows[tile_pairs];
  PLUMB_UNROLL for (int i = 0; i < tile_pairs; ++i) rows[i] = in + min<int64_t>(i, pairs - 1) * steps;
  const auto* line = reinterpret_cast<const uint8_t*>(columns);
  float32x4_t sums[tile_pairs * column_pairs];
  PLUMB_UNROLL for (float32x4_t& sum : sums) sum = float32x4_t{};
  int64_t offset = -PairProduct::step_bytes;
  add_by_lane<PairProduct, 1, tile_pairs, column_pairs, column_pairs>(
      sums, rows, &line, steps, [&offset] { return offset += PairProduct::step_bytes; });
  PLUMB_UNROLL for (int i = 0; i < tile_pairs; ++i, out.data += 2 * out.stride) {
    PLUMB_UNROLL for (int j = 0; j < column_pairs; j += 2) {
      const float64x2_t left = vreinterpretq_f64_f32(sums[i * column_pairs + j]);
      const float64x2_t right = vreinterpretq_f64_f32(sums[i * column_pairs + j + 1]);
      vst1q_f32(out.data + 2 * j, vreinterpretq_f32_f64(vzip1q_f64(left, right)));
      vst1q_f32(out.data + 2 * j + out.stride, vreinterpretq_f32_f64(vzip2q_f64(left, right)));
    }
  }
}

/// Writes [pair of rows][step]. An odd last row is paired with itself.
void pair_rows(ConstRows in, Extent extent, float* paired) noexcept {
  auto* out = reinterpret_cast<uint16x8_t*>(paired);
  for (int64_t row = 0; row < extent.rows; row += 2) {
    const float* first = in.data + row * in.stride;
    const float* second = row + 1 < extent.rows ? first + in.stride : first;
    for_each_vector(extent.columns, [&](int64_t k, int count) {
      asm("bfcvtn %0.4h, %1.4s\n\tbfcvtn2 %0.8h, %2.4s"
          : "=&w"(*out++)
          : "w"(load(first + k, count)), "w"(load(second + k, count)));
    });
  }
}

void multiply_pairs(const float* paired, const Weights& weights, Rows out, Extent extent, float* scratch) noexcept {
  constexpr int64_t tile_rows = int64_t{2} * tile_pairs;
  const int64_t steps = (weights.depth + step - 1) / step;
  auto* columns = reinterpret_cast<uint32x4_t*>(scratch);
  for (int64_t column = 0; column < extent.columns; column += panel_columns) {
    pair_columns(weights.data + column / panel_columns * weights.stride, weights.depth, columns);
    const int64_t width = min<int64_t>(panel_columns, extent.columns - column);
    for (int64_t row = 0; row < extent.rows; row += tile_rows) {
      const int64_t height = min(tile_rows, extent.rows - row);
      const Rows target{out.data + row * out.stride + column, out.stride};
      const bool is_whole = height == tile_rows && width == panel_columns;
      float edge[tile_rows * panel_columns];
      multiply_tile(reinterpret_cast<const uint16x8_t*>(paired) + row / 2 * steps, (height + 1) / 2, steps, columns,
                    is_whole ? target : Rows{edge, panel_columns});
      for (int64_t i = 0; !is_whole && i < height; ++i)
        copy_floats(edge + i * panel_columns, target.data + i * target.stride, width);
    }
  }
}

}  // namespace

extern const panels::BFloatKernels bfloat_kernels = {pair_rows, multiply_pairs};

}  // namespace plumb::cpu::PLUMB_ISA
