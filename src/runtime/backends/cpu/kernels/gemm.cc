#include "runtime/backends/cpu/kernels/gemm_tile.h"

namespace plumb::cpu::PLUMB_ISA {
namespace {

/// The width of an ordinary strip of columns: whole panels, and at least two vectors.
constexpr int strip_vecs = registers >= 32 ? 4 : max(2, panel_vecs);
/// A single row has no other way to keep enough sums in flight.
constexpr int single_row_vecs = 8;

/// A quarter of the code, for a few percent of the time.
#ifdef PLUMB_COMPACT_KERNELS
constexpr bool is_compact = true;
#else
constexpr bool is_compact = is_selective_build;
#endif

/// How a row's elements lie. Each way has a single loop of its own, which is what keeps the sums in registers.
enum class Reading { OneRun, RunsOfFours, Scattered };

/// Progress down one strip of columns.
struct Strip {
  Vec bias[single_row_vecs];
  const Real* panels;
  Lookahead ahead;  ///< At the next strip's weights.
  int last_lanes;   ///< How much of the last vector is real.
  int64_t place_in_line;
  const Real* next_row;
  const Real* residual;
  Real* out;
};

template <int Height, int Vecs>
PLUMB_INLINE void finish(GemmTile<Height, Vecs>& tile, const Gemm& gemm, Strip& strip, int last_lanes) {
  const auto lanes_of = [&](int vec) { return vec == Vecs - 1 ? last_lanes : lanes; };
  if (const Real* residual = strip.residual) {
    PLUMB_UNROLL for (int i = 0; i < Height; ++i, residual += gemm.residual.stride) {
      PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) tile.at(i, j) += load(residual + j * lanes, lanes_of(j));
    }
    strip.residual = residual;
  }
  apply_fused(gemm.activation, Bounds(gemm.activation), tile.sums);
  const int64_t stride = gemm.out.stride;
  Real* out = strip.out;
  PLUMB_UNROLL for (int i = 0; i < Height; ++i, out += stride) {
    PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) store(out + j * lanes, tile.at(i, j), lanes_of(j));
  }
  strip.out = out;
}

/// For sums that lie in memory, and whose last vector is partial. Without masks, that takes much code in each tile.
[[gnu::noinline, maybe_unused]] void finish_partial(const Vec* sums, int height, int vecs, const Gemm& gemm,
                                                    Strip& strip) {
  for (int i = 0; i < height; ++i, strip.out += gemm.out.stride) {
    for (int j = 0; j < vecs; ++j) {
      const int count = j == vecs - 1 ? strip.last_lanes : lanes;
      Vec sum[1] = {*sums++};
      if (strip.residual != nullptr) sum[0] += load(strip.residual + j * lanes, count);
      apply_fused(gemm.activation, Bounds(gemm.activation), sum);
      store(strip.out + j * lanes, sum[0], count);
    }
    if (strip.residual != nullptr) strip.residual += gemm.residual.stride;
  }
}

template <int Height>
PLUMB_INLINE void take_rows(const GemmInput& in, Strip& strip, const Real* (&rows)[Height]) {
  const Real* next = strip.next_row;
  if (__builtin_expect(strip.place_in_line + Height < in.line, 1)) {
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

template <Reading Read, int Height, int Vecs>
PLUMB_INLINE void multiply(GemmTile<Height, Vecs>& tile, const Gemm& gemm, Strip& strip) {
  const GemmInput& in = gemm.in;
  const Real* rows[Height];
  take_rows(in, strip, rows);
  const Real* line = strip.panels;
  Lookahead ahead = strip.ahead;
  if constexpr (Read == Reading::OneRun) {
    tile.add_run(rows, in.depth, line, gemm.panel_stride, ahead);
  } else {
    const int64_t* offset = in.segment_offsets;
    constexpr int count = Read == Reading::RunsOfFours ? 4 : 1;
    tile.template add_in_blocks<count>(
        rows, in.segments, [&] { return *offset++; }, line, gemm.panel_stride, ahead);
  }
  strip.ahead.address = ahead.address;
}

template <Reading Read, int Height, int Vecs>
[[gnu::noinline]] void run_tiles(const Gemm& gemm, Strip& strip, int64_t count) {
  for (; count > 0; --count) {
    GemmTile<Height, Vecs> tile;
    tile.clear();
    multiply<Read>(tile, gemm, strip);
    // Last, since a large bias would round away each small product that was added to it.
    PLUMB_UNROLL for (int i = 0; i < Height * Vecs; ++i) tile.sums[i] += strip.bias[i % Vecs];
    if (__builtin_expect(strip.last_lanes == lanes, 1)) {
      finish(tile, gemm, strip, lanes);
    } else if constexpr (is_compact || (lanes == 4 && Vecs >= 3)) {
      Vec sums[Height * Vecs];
      PLUMB_UNROLL for (int i = 0; i < Height * Vecs; ++i) sums[i] = tile.sums[i];
      finish_partial(sums, Height, Vecs, gemm, strip);
    } else {
      finish(tile, gemm, strip, strip.last_lanes & (lanes - 1));
    }
  }
}

/// For rows that are not scattered.
template <int Height, int Vecs>
PLUMB_INLINE void run_rows(const Gemm& gemm, Strip& strip, int64_t count) {
  if (gemm.in.segment_offsets == nullptr) return run_tiles<Reading::OneRun, Height, Vecs>(gemm, strip, count);
  run_tiles<Reading::RunsOfFours, Height, Vecs>(gemm, strip, count);
}

/// With half the code, at the price of some low tiles in the last rows.
template <Reading Read, int Vecs, int MostRows>
PLUMB_INLINE void run_three_heights(const Gemm& gemm, Strip& strip) {
  const int64_t left = gemm.extent.rows % MostRows;
  run_tiles<Read, MostRows, Vecs>(gemm, strip, gemm.extent.rows / MostRows);
  if constexpr (Vecs == 1) {
    // A narrow tile waits for its sums however low it is, so a whole one that repeats some rows is quicker than
    // several.
    if (left > 2 && gemm.extent.rows > MostRows && gemm.in.line == INT64_MAX && gemm.residual.data == nullptr) {
      strip.next_row -= (MostRows - left) * gemm.in.stride;
      strip.out -= (MostRows - left) * gemm.out.stride;
      return run_tiles<Read, MostRows, Vecs>(gemm, strip, 1);
    }
  }
  if constexpr (MostRows > 2) run_tiles<Read, 2, Vecs>(gemm, strip, left / 2);
  run_tiles<Read, 1, Vecs>(gemm, strip, left % 2);
}

/// Computes `Vecs` vectors of every row, from `column` on.
template <int Vecs, int MostRows = most_rows(Vecs)>
void run_columns(const Gemm& gemm, int64_t column, const Real* first_row, int64_t place_in_line) {
  constexpr uint32_t panels = (Vecs + panel_vecs - 1) / panel_vecs;
  const TileHeights tiles(gemm.extent.rows, MostRows);
  Strip strip;
  strip.panels = gemm.panels + column / panel_columns * gemm.panel_stride;
  strip.ahead = {
      reinterpret_cast<uintptr_t>(strip.panels) + static_cast<uintptr_t>(panels * gemm.panel_stride) * sizeof(Real),
      min(64U, 4 * panels * 64 / static_cast<uint32_t>(tiles.count) + 1)};
  strip.last_lanes = static_cast<int>(min<int64_t>(lanes, gemm.extent.columns - column - (Vecs - 1) * lanes));
  strip.place_in_line = place_in_line;
  strip.next_row = first_row;
  strip.residual = gemm.residual.data == nullptr || gemm.residual_last ? nullptr : gemm.residual.data + column;
  strip.out = gemm.out.data + column;
  PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) {
    const int count = j == Vecs - 1 ? strip.last_lanes : lanes;
    strip.bias[j] = gemm.bias != nullptr ? load(gemm.bias + column + j * lanes, count) : Vec{};
  }
  // Scattered rows belong to layers of few channels, whose images are large, so the last rows hardly count.
  const bool is_one_run = gemm.in.segment_offsets == nullptr;
  if (!is_one_run && gemm.in.depth != 4) return run_three_heights<Reading::Scattered, Vecs, MostRows>(gemm, strip);
  if constexpr (is_compact) {
    if (is_one_run) return run_three_heights<Reading::OneRun, Vecs, MostRows>(gemm, strip);
    return run_three_heights<Reading::RunsOfFours, Vecs, MostRows>(gemm, strip);
  }
  const auto run = [&](int64_t height, int64_t count) {
    if (count > 0) with_constant<MostRows>(height, [&]<int Height>() { run_rows<Height, Vecs>(gemm, strip, count); });
  };
  run(tiles.height + 1, tiles.taller);
  run(tiles.height, tiles.count - tiles.taller);
}

}  // namespace

void gemm(const Gemm& gemm) noexcept {
  const GemmInput& in = gemm.in;
  const int64_t line = in.first_row < in.line ? 0 : in.first_row / in.line;
  const int64_t place_in_line = in.first_row - line * in.line;
  const Real* first_row = in.data + line * in.line_stride + place_in_line * in.stride;

  for (int64_t column = 0; column < gemm.extent.columns;) {
    const int64_t vecs_left = (gemm.extent.columns - column + lanes - 1) / lanes;
    const bool single_row = gemm.extent.rows == 1 && vecs_left >= single_row_vecs;
    // A lone last vector joins the strip before it, where it costs no more loads.
    const int64_t vecs = single_row ? single_row_vecs : vecs_left <= strip_vecs + 1 ? vecs_left : strip_vecs;
    if (single_row) {
      run_columns<single_row_vecs, 1>(gemm, column, first_row, place_in_line);
    } else {
      with_constant<strip_vecs + 1>(vecs,
                                    [&]<int Vecs>() { run_columns<Vecs>(gemm, column, first_row, place_in_line); });
    }
    column += vecs * lanes;
  }

  finish_in_memory(gemm, is_fused(gemm.activation));
}

}  // namespace plumb::cpu::PLUMB_ISA
