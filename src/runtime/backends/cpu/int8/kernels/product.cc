#include "runtime/backends/cpu/int8/kernels/declarations.h"

namespace plumb::cpu::int8::PLUMB_ISA {
namespace {

/// Each tile fetches a share of the next panel.
struct Lookahead {
  uintptr_t address;
  int64_t lines;

  PLUMB_INLINE void fetch() {
    for (int64_t i = 0; i < lines; ++i, address += 64) {
      __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    }
  }
};

/// `Height` x `Vecs` sums, which stay in registers.
template <bool AsInt16, int Height, int Vecs>
struct Tile {
  static constexpr int64_t step = 4;

  Ints sums[Height][Vecs];

  PLUMB_INLINE explicit Tile(const int32_t* bias) {
    PLUMB_UNROLL for (auto& row : sums) {
      PLUMB_UNROLL for (int64_t j = 0; j < Vecs; ++j) row[j] = load<Ints>(bias + j * lanes);
    }
  }

  PLUMB_INLINE void add_step(const uint8_t* const (&rows)[Height], int64_t k, const uint8_t* line) {
    if constexpr (AsInt16) {
      Pairs weights[Vecs];
      PLUMB_UNROLL for (int64_t j = 0; j < Vecs; ++j) weights[j] = load_pairs(line + j * lanes * step);
      PLUMB_UNROLL for (int i = 0; i < Height; ++i) {
        const Pairs x = splat_pair(rows[i] + k);
        PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) sums[i][j] = add_pairs(sums[i][j], x, weights[j]);
      }
    } else if constexpr (byte_step > 0) {
      Ints weights[Vecs];
      PLUMB_UNROLL for (int64_t j = 0; j < Vecs; ++j) weights[j] = load<Ints>(line + j * lanes * step);
      PLUMB_UNROLL for (int i = 0; i < Height; ++i) {
        const Ints x = splat(load<int32_t>(rows[i] + k));
        PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) sums[i][j] = add_quads(sums[i][j], x, weights[j]);
      }
    }
  }

  PLUMB_INLINE const uint8_t* add_run(const uint8_t* const (&rows)[Height], int64_t k, int64_t bytes,
                                      const uint8_t* line) {
    const int64_t end = k + bytes;
    if (bytes % (2 * step) != 0) {
      add_step(rows, k, line);
      k += step;
      line += step * panel_outputs;
    }
    for (; k != end; k += 2 * step, line += 2 * step * panel_outputs) {
      add_step(rows, k, line);
      add_step(rows, k + step, line + step * panel_outputs);
    }
    return line;
  }
};

/// The sums of `count` tiles from `rows` on, `stride` bytes apart.
template <bool AsInt16, int Height, int Vecs>
[[gnu::noinline]] void sum_tiles(const Gemm& product, const uint8_t* const* rows, int64_t count, const uint8_t* panel,
                                 const int32_t* bias, Bytes out, Lookahead& ahead) {
  const int64_t bytes = product.run_bytes;
  const int64_t* offsets = product.segment_offsets;
  const int64_t* end = offsets + product.segments;
  for (; count > 0; --count, rows += Height) {
    if (ahead.lines > 0) ahead.fetch();
    const uint8_t* starts[Height];
    PLUMB_UNROLL for (int i = 0; i < Height; ++i) starts[i] = rows[i];
    Tile<AsInt16, Height, Vecs> tile(bias);
    const uint8_t* line = panel;
    const int64_t* offset = offsets;
    do {
      line = tile.add_run(starts, *offset * (AsInt16 ? 2 : 1), bytes, line);
    } while (++offset != end);
    PLUMB_UNROLL for (int i = 0; i < Height; ++i, out.data += out.stride) {
      PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) store(out.data + j * sizeof(Ints), tile.sums[i][j]);
    }
  }
}

/// Rows [first_row, end_row) times the panel that starts at `column`.
template <bool AsInt16, int Height, int Vecs>
void multiply_panel(const Gemm& product, int64_t first_row, int64_t end_row, int64_t column) {
  constexpr int64_t batch_rows = 48;
  const int64_t size = product.segments * product.run_bytes * panel_outputs;
  const uint8_t* panel = product.panels + column / panel_outputs * size;
  const Scaling& scaling = product.scaling;
  const int64_t channel = product.first_channel + column;
  const int64_t columns = min<int64_t>(product.extent.columns - column, int64_t{Vecs} * lanes);
  const int64_t result_bytes = scaling.finish < Finish::Sums ? 1 : 4;
  // Small panels are left to the hardware.
  Lookahead ahead{reinterpret_cast<uintptr_t>(panel + size),
                  size >= 2048 && end_row - first_row > Height ? size / 64 * Height / (end_row - first_row) : 0};
  Ints sums[batch_rows * Vecs];
  const bool plain_sums = scaling.finish == Finish::Sums && columns == int64_t{Vecs} * lanes;
  for (int64_t row = first_row; row < end_row;) {
    const int64_t left = min(end_row - row, batch_rows);
    const bool in_place = plain_sums && left >= Height;
    const Extent extent{in_place ? left - left % Height : left, columns};
    const Bytes out{product.out.data + row * product.out.stride + column * result_bytes, product.out.stride};
    sum_tiles<AsInt16, Height, Vecs>(
        product, product.rows + row, (extent.rows + Height - 1) / Height, panel, scaling.bias + channel,
        in_place ? out : Bytes{reinterpret_cast<uint8_t*>(sums), Vecs * sizeof(Ints)}, ahead);
    if (!in_place) (result_bytes == 4 ? store_words : store_quantized)(sums, Vecs, scaling, channel, out, extent);
    row += extent.rows;
  }
}

template <bool AsInt16>
void multiply(const Gemm& product) {
  const int64_t rows = product.extent.rows;
  const int64_t tiled = rows % tile_rows <= tile_rows / 2 ? rows - rows % tile_rows : rows;
  for (int64_t column = 0; column < product.extent.columns; column += panel_outputs) {
    if (product.extent.columns - column <= lanes && rows > 2) {
      multiply_panel<AsInt16, min(2 * tile_rows, tallest_tile), 1>(product, 0, rows, column);
      continue;
    }
    if (tiled > 0) multiply_panel<AsInt16, tile_rows, 2>(product, 0, tiled, column);
    if (tiled < rows) multiply_panel<AsInt16, 1, 2>(product, tiled, rows, column);
  }
}

}  // namespace

void product(const Gemm& product) noexcept {
#ifdef PLUMB_HAS_PANEL_VECTORS
  // Fewer rows wait for their weights, whatever the width.
  if (product.extent.rows > 2) return multiply_whole_panels(product);
#endif
  if (product.as_int16) return multiply<true>(product);
  multiply<byte_step == 0>(product);
}

}  // namespace plumb::cpu::int8::PLUMB_ISA
