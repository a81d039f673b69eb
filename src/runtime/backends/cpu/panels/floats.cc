#include "runtime/backends/cpu/panels/loads.h"

namespace plumb::cpu::PLUMB_ISA {
namespace {

using enum WeightElement;

/// Calls `take(k, turn, vec, weights)` for each vector of a panel. `turn` is a constant that follows k modulo 4.
template <WeightElement Element, class Take>
PLUMB_INLINE void for_each_float(const Weights& weights, const uint8_t* panel, Take take) {
  constexpr int64_t bytes = Element == Float32 ? line_bytes : line_bytes / 2;
  // The panels of a cache's values are not full, and what follows the last line is the next panel.
  const int64_t depth = weights.depth;
  const int64_t gap = weights.stride - depth * bytes;
  const auto take_line = [&](int64_t k, int turn) __attribute__((always_inline)) {
    PLUMB_UNROLL for (int j = 0; j < panel_vecs; ++j)
        take(k, turn, j, load_floats(Element, panel + k * bytes, int64_t{j} * lanes));
  };
  int64_t k = 0;
  for (; k + 4 <= depth; k += 4) {
    const int64_t ahead = k * bytes + bytes_ahead + (k + bytes_ahead / bytes < depth ? 0 : gap);
    PLUMB_UNROLL for (int64_t line = 0; line < 4 * bytes; line += 64) fetch(panel, ahead + line);
    PLUMB_UNROLL for (int turn = 0; turn < 4; ++turn) take_line(k + turn, turn);
  }
  for (; k < depth; ++k) take_line(k, 0);
}

template <WeightElement Element, class Take>
PLUMB_INLINE void for_each_integer(const Weights& weights, const uint8_t* at, Take take) {
  constexpr int in_line = Element == Int4 ? 8 : 4;
  const WeightFormat format = weights.format;
  const BlockParts parts(format);
  for (int64_t k = 0; k < weights.depth;) {
    Vec scales[panel_vecs];
    Vec zeros[panel_vecs];
    PLUMB_UNROLL for (int j = 0; j < panel_vecs; ++j) {
      scales[j] = load_floats(format.scale, at, int64_t{j} * lanes);
      zeros[j] =
          format.has_zero_points ? to_floats(parts.load_zero_points(at, j * lanes)) : splat(Element == Int4 ? 8 : 0);
    }
    at += parts.codes;
    for (const int64_t end = min(weights.depth, k + format.block); k < end; k += in_line, at += line_bytes) {
      fetch(at, bytes_ahead);
      PLUMB_UNROLL for (int j = 0; j < panel_vecs; ++j) {
        const auto codes = load_as<Bits>(at + j * sizeof(Bits));
        PLUMB_UNROLL for (int i = 0; i < in_line; ++i) {
          const Bits code =
              Element == Int4 ? codes >> (i % 4 * 8 + i / 4 * 4) & 15 : shifted_up(codes, 24 - 8 * i) >> 24;
          take(k + i, i % 4, j, (to_floats(code) - zeros[j]) * scales[j]);
        }
      }
    }
  }
}

template <WeightElement Element, class Take>
PLUMB_INLINE void for_each_weight(const Weights& weights, int64_t panel, Take take) {
  if constexpr (Element >= Int8) {
    for_each_integer<Element>(weights, weights.data + panel * weights.stride, take);
  } else {
    for_each_float<Element>(weights, weights.data + panel * weights.stride, take);
  }
}

template <class Run>
PLUMB_INLINE void with_element(WeightElement element, Run run) {
  switch (element) {
    case Float32: return run.template operator()<Float32>();
    case Float16: return run.template operator()<Float16>();
    case BFloat16: return run.template operator()<BFloat16>();
    case Int8: return run.template operator()<Int8>();
    case Int4: return run.template operator()<Int4>();
  }
}

/// A tile that is too tall repeats the last row.
template <WeightElement Element, int Height>
[[gnu::noinline]] void multiply_rows(ConstRows in, const Weights& weights, Rows out, Extent extent) {
  // Enough sums to hide the wait for each.
  constexpr int chains = max(1, 4 / (Height * panel_vecs));
  const float* rows[Height];
  PLUMB_UNROLL for (int i = 0; i < Height; ++i) rows[i] = in.data + min<int64_t>(i, extent.rows - 1) * in.stride;
  for (int64_t column = 0; column < extent.columns; column += panel_columns) {
    Vec sums[Height][panel_vecs][chains] = {};
    for_each_weight<Element>(
        weights, column / panel_columns, [&](int64_t k, int turn, int vec, Vec weight) __attribute__((always_inline)) {
          PLUMB_UNROLL for (int i = 0; i < Height; ++i)
              accumulate(sums[i][vec][turn % chains], splat_at(rows[i] + k), weight);
        });
    float totals[Height][panel_columns];
    PLUMB_UNROLL for (int i = 0; i < Height * panel_vecs; ++i) {
      Vec total = sums[i / panel_vecs][i % panel_vecs][0];
      PLUMB_UNROLL for (int chain = 1; chain < chains; ++chain) total += sums[i / panel_vecs][i % panel_vecs][chain];
      store(totals[i / panel_vecs] + i % panel_vecs * lanes, total);
    }
    for (int64_t i = 0; i < extent.rows; ++i)
      copy_floats(totals[i], out.data + i * out.stride + column, min<int64_t>(panel_columns, extent.columns - column));
  }
}

}  // namespace

void expand(const Weights& weights, int64_t count, float* out) noexcept {
  for (int64_t panel = 0; panel < count; ++panel, out += (weights.depth + 7) / 8 * 8 * panel_columns) {
    with_element(weights.format.element, [&]<WeightElement Element>() {
      for_each_weight<Element>(
          weights, panel, [out](int64_t k, int /*turn*/, int vec, Vec weight) __attribute__((always_inline)) {
            store(out + k * panel_columns + int64_t{vec} * lanes, weight);
          });
    });
  }
}

void multiply_few(ConstRows in, const Weights& weights, Rows out, Extent extent) noexcept {
  with_element(weights.format.element, [&]<WeightElement Element>() {
    // A cache meets a row for each head of a group.
    if constexpr (Element <= Float16) {
      if (extent.rows > 1) return multiply_rows<Element, panels::few_rows>(in, weights, out, extent);
    }
    for (int64_t column = 0; column < extent.columns;) {
      // With several rows, each panel serves them all while it is near.
      const int64_t count = extent.rows == 1 ? extent.columns : min<int64_t>(panel_columns, extent.columns - column);
      Weights some = weights;
      some.data += column / panel_columns * weights.stride;
      for (int64_t row = 0; row < extent.rows; ++row)
        multiply_rows<Element, 1>({in.data + row * in.stride}, some, {out.data + row * out.stride + column},
                                  {1, count});
      column += count;
    }
  });
}

}  // namespace plumb::cpu::PLUMB_ISA
