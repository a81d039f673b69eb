#include "backends/cpu/kernels/gemm_tile.h"

namespace plumb::cpu::PLUMB_ISA {
namespace {

/// The width of an ordinary strip of columns: whole panels, and at least two vectors.
constexpr int strip_vecs = registers >= 32 ? 4 : max(2, panel_vecs);
/// A single row has no other way to keep enough sums in flight.
constexpr int single_row_vecs = 8;

/// Progress down one strip of columns.
struct Strip {
  const float* panels;
  int64_t column;
  int last_lanes;  ///< How much of the last vector is real.
  int64_t row;
  int64_t place_in_line;
  const float* next_row;
  /// The next strip's weights are fetched a little in each tile, so that no tile waits for memory.
  uintptr_t ahead;
  int64_t ahead_step;
};

template <int Height, int Vecs>
PLUMB_INLINE void finish(GemmTile<Height, Vecs>& tile, const Gemm& gemm, const Strip& strip, int64_t row,
                         int last_lanes) {
  const auto lanes_of = [&](int vec) { return vec == Vecs - 1 ? last_lanes : lanes; };
  if (gemm.residual.data != nullptr && !gemm.residual_last) {
    const float* residual = gemm.residual.data + row * gemm.residual.stride + strip.column;
    PLUMB_UNROLL for (int i = 0; i < Height; ++i, residual += gemm.residual.stride) {
      PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) tile.at(i, j) += load(residual + j * lanes, lanes_of(j));
    }
  }
  Bounds(gemm.activation).apply(tile.sums);
  const int64_t stride = gemm.out.stride;
  float* out = gemm.out.data + row * stride + strip.column;
  PLUMB_UNROLL for (int i = 0; i < Height; ++i, out += stride) {
    PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) store(out + j * lanes, tile.at(i, j), lanes_of(j));
  }
}

template <int Height>
PLUMB_INLINE void take_rows(const GemmInput& in, Strip& strip, const float* (&rows)[Height]) {
  const float* next = strip.next_row;
  if (strip.place_in_line + Height < in.line) {
    PLUMB_UNROLL for (int i = 0; i < Height; ++i, next += in.stride) rows[i] = next;
    strip.place_in_line += Height;
  } else {
    PLUMB_UNROLL for (int i = 0; i < Height; ++i) {
      rows[i] = next;
      next += in.stride;
      if (++strip.place_in_line < in.line) continue;
      strip.place_in_line = 0;
      next += in.line_stride - in.line * in.stride;
    }
  }
  strip.next_row = next;
}

template <int Height, int Vecs>
[[gnu::noinline]] void run_tiles(const Gemm& gemm, Strip& strip, int64_t count) {
  const GemmInput& in = gemm.in;
  Vec bias[Vecs] = {};
  if (gemm.bias != nullptr) {
    PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) {
      bias[j] = load(gemm.bias + strip.column + j * lanes, j == Vecs - 1 ? strip.last_lanes : lanes);
    }
  }
  for (; count > 0; --count, strip.row += Height) {
    const float* rows[Height];
    take_rows(in, strip, rows);
    GemmTile<Height, Vecs> tile;
    PLUMB_UNROLL for (int i = 0; i < Height * Vecs; ++i) tile.sums[i] = bias[i % Vecs];
    const float* line = strip.panels;
    if (in.depth == 1) {
      for (int64_t s = 0; s < in.segments; ++s, line += panel_columns) {
        tile.add_product(rows, in.segment_offsets[s], line, gemm.panel_stride);
      }
    } else {
      uintptr_t ahead = strip.ahead;
      for (int64_t s = 0; s < in.segments; ++s) {
        const int64_t first = in.segment_offsets[s];
        tile.add_products(rows, first, first + in.depth, line, gemm.panel_stride, ahead, strip.ahead_step);
      }
      strip.ahead = ahead;
    }
    if (strip.last_lanes == lanes) {
      finish(tile, gemm, strip, strip.row, lanes);
    } else {
      finish(tile, gemm, strip, strip.row, strip.last_lanes & (lanes - 1));
    }
  }
}

template <int Vecs, int MostRows = most_rows(Vecs)>
void run_strip(const Gemm& gemm, Strip strip) {
  constexpr int64_t panels = (Vecs + panel_vecs - 1) / panel_vecs;
  const TileHeights tiles(gemm.extent.rows, MostRows);
  strip.ahead = reinterpret_cast<uintptr_t>(strip.panels) + panels * gemm.panel_stride * sizeof(float);
  const auto bytes_per_fetch = static_cast<uint32_t>(4 * panels * panel_columns * sizeof(float));
  strip.ahead_step = min(64U, bytes_per_fetch / static_cast<uint32_t>(tiles.count) + 1);
  const auto run = [&](int64_t height, int64_t count) {
    if (count > 0) with_constant<MostRows>(height, [&]<int Height>() { run_tiles<Height, Vecs>(gemm, strip, count); });
  };
  run(tiles.height + 1, tiles.taller);
  run(tiles.height, tiles.count - tiles.taller);
}

}  // namespace

void gemm(const Gemm& given) noexcept {
  static constexpr int64_t no_offset = 0;
  Gemm gemm = given;
  if (gemm.in.segment_offsets == nullptr) gemm.in.segment_offsets = &no_offset;
  const GemmInput& in = gemm.in;
  const int64_t line = in.first_row < in.line ? 0 : in.first_row / in.line;
  Strip strip{};
  strip.place_in_line = in.first_row - line * in.line;
  strip.next_row = in.data + line * in.line_stride + strip.place_in_line * in.stride;

  while (strip.column < gemm.extent.columns) {
    const int64_t columns_left = gemm.extent.columns - strip.column;
    const int64_t vecs_left = (columns_left + lanes - 1) / lanes;
    const bool wide = gemm.extent.rows == 1 && vecs_left >= single_row_vecs;
    // A lone last vector joins the strip before it, where it costs no more loads.
    const int64_t vecs = wide ? single_row_vecs : vecs_left <= strip_vecs + 1 ? vecs_left : strip_vecs;
    strip.panels = gemm.panels + strip.column / panel_columns * gemm.panel_stride;
    strip.last_lanes = static_cast<int>(min<int64_t>(lanes, columns_left - (vecs - 1) * lanes));
    if (wide) {
      run_strip<single_row_vecs, 1>(gemm, strip);
    } else {
      with_constant<strip_vecs + 1>(vecs, [&]<int Vecs>() { run_strip<Vecs>(gemm, strip); });
    }
    strip.column += vecs * lanes;
  }

  const Rows& out = gemm.out;
  if (needs_own_pass(gemm.activation)) activate(gemm.activation, {out.data, out.stride}, out, gemm.extent);
  if (gemm.residual.data != nullptr && gemm.residual_last) {
    arithmetic(Arithmetic::Add, {out.data, out.stride}, {gemm.residual.data, gemm.residual.stride}, out, gemm.extent);
  }
}

}  // namespace plumb::cpu::PLUMB_ISA
