#include "backends/cpu/int8/kernels/declarations.h"

namespace plumb::cpu::int8::PLUMB_ISA {
namespace {

/// `Height` x `Vecs` sums, which stay in registers.
template <bool Wide, int Height, int Vecs>
struct Tile {
  static constexpr int64_t step = Wide ? 4 : byte_step;
  /// Sums are finished four vectors at a time.
  static constexpr int group_rows = 4 / Vecs;

  Ints sums[(Height + group_rows - 1) / group_rows * group_rows][Vecs];

  PLUMB_INLINE explicit Tile(const int32_t* bias) {
    PLUMB_UNROLL for (auto& row : sums) {
      PLUMB_UNROLL for (int64_t j = 0; j < Vecs; ++j) row[j] = load<Ints>(bias + j * lanes);
    }
  }

  PLUMB_INLINE void add_step(const uint8_t* const (&rows)[Height], int64_t k, const uint8_t* line) {
    if constexpr (Wide) {
      Pairs weights[Vecs];
      PLUMB_UNROLL for (int64_t j = 0; j < Vecs; ++j) weights[j] = load_pairs(line + j * lanes * step);
      PLUMB_UNROLL for (int i = 0; i < Height; ++i) {
        const Pairs x = splat_pair(rows[i] + k);
        PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) sums[i][j] = add_pairs(sums[i][j], x, weights[j]);
      }
    } else if constexpr (step == 4) {
      Ints weights[Vecs];
      PLUMB_UNROLL for (int64_t j = 0; j < Vecs; ++j) weights[j] = load<Ints>(line + j * lanes * step);
      PLUMB_UNROLL for (int i = 0; i < Height; ++i) {
        const Ints x = splat(load<int32_t>(rows[i] + k));
        PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) sums[i][j] = add_quads(sums[i][j], x, weights[j]);
      }
    } else {
      PLUMB_UNROLL for (int i = 0; i < Height; i += 2) {
        add_octets(sums[i], sums[i + 1], rows[i] + k, rows[min(i + 1, Height - 1)] + k, line);
      }
    }
  }

  PLUMB_INLINE void trade() {
    if constexpr (step == 8) {
      PLUMB_UNROLL for (int i = 0; i < Height; i += 2) trade_halves(sums[i], sums[i + 1]);
    }
  }

  PLUMB_INLINE void multiply(const Product& product, int64_t first_row, const uint8_t* line) {
    const uint8_t* rows[Height];
    PLUMB_UNROLL for (int i = 0; i < Height; ++i) rows[i] = product.rows[first_row + i];
    trade();
    for (int64_t segment = 0; segment < product.segments; ++segment) {
      int64_t k = product.segment_offsets[segment];
      const int64_t end = k + product.run_bytes;
      for (; k + step < end; k += 2 * step, line += 2 * step * panel_outputs) {
        add_step(rows, k, line);
        add_step(rows, k + step, line + step * panel_outputs);
      }
      if (k == end) continue;
      add_step(rows, k, line);
      line += step * panel_outputs;
    }
    trade();
  }

  PLUMB_INLINE void store_levels(const Scaling& scaling, int64_t channel, const Narrower& narrow, Bytes out,
                                 Extent extent) const {
    PLUMB_UNROLL for (int i = 0; i < Height; i += group_rows) {
      Ints group[4];
      PLUMB_UNROLL for (int j = 0; j < 4; ++j) group[j] = sums[i + j / Vecs][j % Vecs];
      store_rows<Vecs * lanes>(finish_levels<Vecs>(group, scaling, channel, narrow),
                               {out.data + i * out.stride, out.stride}, extent.rows - i, extent.columns);
    }
  }

  PLUMB_INLINE void store_words(const Scaling& scaling, int64_t channel, Bytes out, Extent extent) const {
    if (scaling.finish == Finish::Sums && extent.rows == Height && extent.columns == int64_t{Vecs} * lanes) {
      PLUMB_UNROLL for (int i = 0; i < Height; ++i) {
        PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) store(out.data + i * out.stride + j * sizeof(Ints), sums[i][j]);
      }
      return;
    }
    Ints copy[Height][Vecs];
    PLUMB_UNROLL for (int i = 0; i < Height; ++i) {
      PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) copy[i][j] = sums[i][j];
    }
    for (int64_t i = 0; i < extent.rows; ++i) {
      for (int64_t j = 0; j < Vecs; ++j) {
        if (scaling.finish == Finish::Reals) {
          store(&copy[i][j], to_floats(copy[i][j]) * load<Floats>(scaling.factor + channel + j * lanes));
        }
        copy_few(out.data + i * out.stride + j * sizeof(Ints), reinterpret_cast<const uint8_t*>(&copy[i][j]),
                 4 * min<int64_t>(extent.columns - j * lanes, lanes));
      }
    }
  }
};

int64_t panel_bytes(const Product& product) { return product.segments * product.run_bytes * panel_outputs; }

/// Rows [first_row, end_row) times the panel that starts at `column`.
template <bool Wide, int Height, int Vecs>
[[gnu::noinline]] void multiply_panel(const Product& given, int64_t first_row, int64_t end_row, int64_t column) {
  // A copy, which the stores of bytes cannot alias.
  const Product product = given;
  const int64_t size = panel_bytes(product);
  const uint8_t* panel = product.panels + column / panel_outputs * size;
  const int64_t channel = product.first_channel + column;
  const int64_t columns = min<int64_t>(product.extent.columns - column, int64_t{Vecs} * lanes);
  const bool gives_levels = product.scaling.finish < Finish::Sums;
  const Narrower narrow(product.scaling.narrowing);
  // Each tile fetches a share of the next panel. Small ones are left to the hardware.
  const int64_t share = size >= 2048 && end_row - first_row > Height ? size / 64 * Height / (end_row - first_row) : 0;
  auto ahead = reinterpret_cast<uintptr_t>(panel + size);
  for (int64_t row = first_row; row < end_row; row += Height) {
    for (int64_t i = 0; i < share; ++i, ahead += 64) {
      __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    }
    Tile<Wide, Height, Vecs> tile(product.scaling.bias + channel);
    tile.multiply(product, row, panel);
    const Bytes out{product.out.data + row * product.out.stride + column * (gives_levels ? 1 : 4), product.out.stride};
    const Extent extent{min<int64_t>(end_row - row, Height), columns};
    if (gives_levels) {
      tile.store_levels(product.scaling, channel, narrow, out, extent);
    } else {
      tile.store_words(product.scaling, channel, out, extent);
    }
  }
}

template <bool Wide>
void multiply(const Product& product) {
  const int64_t rows = product.extent.rows;
  const int64_t tiled = rows % tile_rows <= tile_rows / 2 ? rows - rows % tile_rows : rows;
  for (int64_t column = 0; column < product.extent.columns; column += panel_outputs) {
    if (product.extent.columns - column <= lanes && rows > 2) {
      multiply_panel<Wide, min(2 * tile_rows, tallest_tile), 1>(product, 0, rows, column);
      continue;
    }
    if (tiled > 0) multiply_panel<Wide, tile_rows, 2>(product, 0, tiled, column);
    if (tiled < rows) multiply_panel<Wide, 1, 2>(product, tiled, rows, column);
  }
}

}  // namespace

void product(const Product& product) noexcept {
  if (product.wide) return multiply<true>(product);
  multiply<byte_step == 0>(product);
}

void round_half_away(int32_t* sums, const double* reals) noexcept {
  constexpr double almost_half = 0x1.fffffffffffffp-2;
  for (int i = 0; i < lanes; ++i) {
    const double steps = min(max(sums[i] * reals[i], -1024.0), 1024.0);
    sums[i] = static_cast<int32_t>(steps + __builtin_copysign(almost_half, steps));
  }
}

void prepare(ConstBytes in, uint8_t flip, bool wide, Bytes out, Extent extent) noexcept {
  using Narrow = uint8_t __attribute__((vector_size(16)));
  using Wider = int16_t __attribute__((vector_size(32)));
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* from = in.data + row * in.stride;
    uint8_t* to = out.data + row * out.stride;
    if (extent.columns < 16) {
      for (int64_t i = 0; i < extent.columns; ++i) {
        wide ? store(to + 2 * i, static_cast<int16_t>((from[i] ^ flip) - 128)) : store<uint8_t>(to + i, from[i] ^ flip);
      }
    } else if (wide) {
      for_each_piece(extent.columns, 16, [&](int64_t i) {
        store(to + 2 * i, __builtin_convertvector(load<Narrow>(from + i) ^ flip, Wider) - 128);
      });
    } else if (extent.columns < vector_bytes) {
      for_each_piece(extent.columns, 16, [&](int64_t i) { store(to + i, load<Narrow>(from + i) ^ flip); });
    } else {
      for_each_piece(extent.columns, vector_bytes,
                     [&](int64_t i) { store(to + i, load<ByteVector>(from + i) ^ flip); });
    }
  }
}

}  // namespace plumb::cpu::int8::PLUMB_ISA
