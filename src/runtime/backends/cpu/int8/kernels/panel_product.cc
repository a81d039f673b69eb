#include "runtime/backends/cpu/int8/kernels/declarations.h"

// Products for an instruction set whose vectors are as wide as a panel. A tile spans up to four panels.
#ifdef PLUMB_HAS_PANEL_VECTORS
namespace plumb::cpu::int8::PLUMB_ISA {
namespace {

constexpr int most_panels = 4;
constexpr int64_t step_bytes = 4;
/// Whole tiles of either height.
constexpr int64_t batch_rows = 24;

/// Some adjacent panels.
struct Strip {
  const uint8_t* panels;
  int64_t panel_size;
  int64_t channel;
  uintptr_t ahead;  ///< In the next strip's weights, which each step fetches a little of.
  int64_t ahead_step;
};

/// The sums of at least `count` rows, as [panel][batch_rows].
template <bool AsInt16, int Panels>
[[gnu::noinline]] void sum_rows(const Gemm& product, const uint8_t* const* rows, int64_t count, Strip& strip,
                                PanelSums* out) {
  constexpr int height = Panels > 2 ? 6 : tallest_tile;
  const int64_t panel_size = strip.panel_size;
  const int64_t ahead_step = strip.ahead_step;
  uintptr_t ahead = strip.ahead;
  for (; count > 0; count -= height, rows += height, out += height) {
    PanelSums sums[height][Panels];
    const uint8_t* starts[height];
    PLUMB_UNROLL for (int i = 0; i < height; ++i) {
      starts[i] = rows[i];
      PLUMB_UNROLL for (int64_t j = 0; j < Panels; ++j) sums[i][j] =
          load<PanelSums>(product.scaling.bias + strip.channel + j * panel_outputs);
    }
    const uint8_t* line = strip.panels;
    const int64_t* offset = product.segment_offsets;
    do {
      int64_t k = *offset * (AsInt16 ? 2 : 1);
      const int64_t end = k + product.run_bytes;
      do {
        __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);  // NOLINT(performance-no-int-to-ptr)
        ahead += ahead_step;
        PanelSums weights[Panels];
        PLUMB_UNROLL for (int64_t j = 0; j < Panels; ++j) weights[j] = load<PanelSums>(line + j * panel_size);
        PLUMB_UNROLL for (int i = 0; i < height; ++i) {
          const PanelSums x = splat_step(starts[i] + k);
          PLUMB_UNROLL for (int j = 0; j < Panels; ++j) add_products<AsInt16>(sums[i][j], x, weights[j]);
        }
        line += sizeof(PanelSums);
      } while ((k += step_bytes) != end);
    } while (++offset != product.segment_offsets + product.segments);
    PLUMB_UNROLL for (int i = 0; i < height; ++i) {
      PLUMB_UNROLL for (int j = 0; j < Panels; ++j) out[j * batch_rows + i] = sums[i][j];
    }
  }
  strip.ahead = ahead;
}

template <int Panels>
[[gnu::noinline]] void multiply_strip(const Gemm& product, int64_t column) {
  const Scaling& scaling = product.scaling;
  const int64_t size = product.segments * product.run_bytes * panel_outputs;
  const uint8_t* panels = product.panels + column / panel_outputs * size;
  const int64_t tiles = (product.extent.rows + tallest_tile - 1) / tallest_tile;
  Strip strip{panels, size, product.first_channel + column, reinterpret_cast<uintptr_t>(panels + Panels * size),
              min<int64_t>(64, 64 * Panels / tiles)};
  const int64_t columns = min<int64_t>(product.extent.columns - column, int64_t{Panels} * panel_outputs);
  const int64_t result_bytes = scaling.finish < Finish::Sums ? 1 : 4;
  PanelSums sums[Panels * batch_rows];
  for (int64_t row = 0; row < product.extent.rows; row += batch_rows) {
    const int64_t count = min(product.extent.rows - row, batch_rows);
    (product.as_int16 ? sum_rows<true, Panels> : sum_rows<false, Panels>)(product, product.rows + row, count, strip,
                                                                          sums);
    uint8_t* out = product.out.data + row * product.out.stride + column * result_bytes;
    if (scaling.finish == Finish::HalfEven) {
      store_half_even<Panels>(sums, {1, batch_rows}, scaling, strip.channel, {out, product.out.stride},
                              {count, columns});
      continue;
    }
    if (scaling.finish == Finish::Reals && columns == int64_t{Panels} * panel_outputs) {
      PanelFloats factors[Panels];
      PLUMB_UNROLL for (int64_t j = 0; j < Panels; ++j) factors[j] =
          load<PanelFloats>(scaling.factor + strip.channel + j * panel_outputs);
      for (int64_t i = 0; i < count; ++i, out += product.out.stride) {
        PLUMB_UNROLL for (int64_t j = 0; j < Panels; ++j) store(
            out + j * sizeof(PanelFloats), __builtin_convertvector(sums[j * batch_rows + i], PanelFloats) * factors[j]);
      }
      continue;
    }
    for (int64_t first = 0; first < columns; first += panel_outputs) {
      (result_bytes == 4 ? store_words : store_quantized)(
          reinterpret_cast<Ints*>(sums + first / panel_outputs * batch_rows), 2, scaling, strip.channel + first,
          {out + first * result_bytes, product.out.stride}, {count, min<int64_t>(columns - first, panel_outputs)});
    }
  }
}

}  // namespace

void multiply_whole_panels(const Gemm& product) noexcept {
  constexpr void (*strips[])(const Gemm&, int64_t) = {multiply_strip<1>, multiply_strip<2>, multiply_strip<3>,
                                                      multiply_strip<4>};
  for (int64_t column = 0; column < product.extent.columns;) {
    const int64_t left = (product.extent.columns - column + panel_outputs - 1) / panel_outputs;
    // A lone last panel would wait for its loads.
    const int64_t panels = left == most_panels + 1 ? 3 : min<int64_t>(left, most_panels);
    strips[panels - 1](product, column);
    column += panels * panel_outputs;
  }
}

}  // namespace plumb::cpu::int8::PLUMB_ISA
#endif
