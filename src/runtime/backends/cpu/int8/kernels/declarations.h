#pragma once

#include "runtime/backends/cpu/int8/simd/vec.h"

namespace plumb::cpu::int8::PLUMB_ISA {

void prepare(ConstBytes in, uint8_t flip, bool as_int16, Bytes out, Extent extent) noexcept;
void product(const Gemm& product) noexcept;
void sum_rows(const Gemm& product, int64_t length, int32_t factor, int32_t* out) noexcept;
void depthwise(const Depthwise& rows) noexcept;
void winograd_input(const TilePixels& in, Bytes points) noexcept;
void winograd_output(ConstBytes points, const Scaling& scaling, int64_t first_channel, const TilePixels& out) noexcept;
void maximum(const Patch& patch, uint8_t* out) noexcept;
void average(const Patch& patch, int32_t offset, const Scaling& scaling, uint8_t* out) noexcept;
void binary(const BinaryRows& rows) noexcept;
void lookup(const uint8_t* table, ConstBytes in, Bytes out, Extent extent) noexcept;
void quantize(const QuantizeRows& rows) noexcept;
void quantize_to_int16(ConstBytes in, float scale, Bytes out, Extent extent) noexcept;
void dequantize(const Term& in, float scale, Bytes out, Extent extent) noexcept;
void interleave(const ConstBytes* parts, int count, Bytes out, Extent extent) noexcept;

/// Finishes rows of 1, 2 or 4 vectors of sums, whose first is that of `channel`. It pads `sums` to whole fours.
/// Kernels gather many rows for it: after each tile, a core would wait for this long chain with nothing else to do.
void store_quantized(Ints* sums, int vecs, const Scaling& scaling, int64_t channel, Bytes out, Extent extent) noexcept;
/// The same for int32 and float32.
void store_words(Ints* sums, int vecs, const Scaling& scaling, int64_t channel, Bytes out, Extent extent) noexcept;

#ifdef PLUMB_HAS_PANEL_VECTORS
void multiply_whole_panels(const Gemm& product) noexcept;

/// `store_quantized` by `Finish::HalfEven`, for sums that lie `steps_of` a row and of a panel apart.
template <int Panels>
PLUMB_INLINE void store_half_even(const PanelSums* sums, Extent steps_of, const Scaling& scaling, int64_t channel,
                                  Bytes out, Extent extent) {
  const PanelNarrower narrow(scaling.narrowing, extent.columns);
  PanelFloats factors[Panels];
  PLUMB_UNROLL for (int64_t j = 0; j < Panels; ++j) factors[j] =
      load<PanelFloats>(scaling.factor + channel + j * panel_outputs);
  for (int64_t row = 0; row < extent.rows; ++row) {
    PanelSums steps[Panels];
    PLUMB_UNROLL for (int j = 0; j < Panels; ++j) steps[j] =
        rounded_product(sums[j * steps_of.columns + row * steps_of.rows], factors[j]);
    narrow.store_row(out.data + row * out.stride, steps);
  }
}
#endif

/// Multiplies and rounds by `Finish::HalfAway`, in place.
void round_half_away(int32_t* sums, const double* reals) noexcept;

/// The multipliers of eight channels, which turn sums into steps.
template <Finish Kind>
struct Multipliers {
  Floats factor;

  Multipliers() = default;
  PLUMB_INLINE Multipliers(const Scaling& scaling, int64_t channel) : factor(load<Floats>(scaling.factor + channel)) {}
  PLUMB_INLINE Ints operator()(Ints sums) const { return round_to_even(to_floats(sums) * factor); }
};

/// TFLite's rule.
template <>
struct Multipliers<Finish::FixedPoint> {
  Ints left;
  Ints right;
  Ints mantissa;
  Ints mask;

  Multipliers() = default;
  PLUMB_INLINE Multipliers(const Scaling& scaling, int64_t channel) {
    const auto exponent = load<Ints>(scaling.exponent + channel);
    left = exponent & (exponent > splat(0));
    right = left - exponent;
    mantissa = load<Ints>(scaling.mantissa + channel);
    mask = (splat(-1) << right) ^ splat(-1);
  }
  PLUMB_INLINE Ints operator()(Ints sums) const {
    const Ints high = rounded_high_product(sums << left, mantissa);
    const Ints threshold = (mask >> splat(1)) - (high >> splat(31));
    return (high >> right) - ((high & mask) > threshold);
  }
};

template <>
struct Multipliers<Finish::HalfAway> {
  const double* reals;

  Multipliers() = default;
  PLUMB_INLINE Multipliers(const Scaling& scaling, int64_t channel) : reals(scaling.real + channel) {}
  PLUMB_INLINE Ints operator()(Ints sums) const {
    int32_t values[lanes];
    store(values, sums);
    round_half_away(values, reals);
    return load<Ints>(values);
  }
};

/// Calls `run` with a finish that gives quantised values as its template argument.
template <class Run>
PLUMB_INLINE auto with_finish(Finish finish, Run run) {
  if (finish == Finish::HalfEven) [[likely]]
    return run.template operator()<Finish::HalfEven>();
  if (finish == Finish::FixedPoint) return run.template operator()<Finish::FixedPoint>();
  return run.template operator()<Finish::HalfAway>();
}

template <Finish Kind>
PLUMB_INLINE Block scale_and_narrow(const Ints (&sums)[4], Multipliers<Kind> scale, const Narrower& narrow) {
  const Ints steps[4] = {scale(sums[0]), scale(sums[1]), scale(sums[2]), scale(sums[3])};
  return narrow(steps);
}

/// The quantised values of four vectors of sums, all for the eight channels from `channel` on.
PLUMB_INLINE Block finish_quantized(const Ints (&sums)[4], const Scaling& scaling, int64_t channel,
                                    const Narrower& narrow) {
  using enum Finish;
  if (scaling.finish == HalfEven) [[likely]]
    return scale_and_narrow<HalfEven>(sums, {scaling, channel}, narrow);
  if (scaling.finish == FixedPoint) return scale_and_narrow<FixedPoint>(sums, {scaling, channel}, narrow);
  return scale_and_narrow<HalfAway>(sums, {scaling, channel}, narrow);
}

/// Stores the parts of a block that are `Size` bytes each to up to `count` rows, of which `bytes` are wanted.
template <int Size>
PLUMB_INLINE void store_rows(const Block& block, Bytes out, int64_t count, int64_t bytes) {
  constexpr int64_t rows = block_bytes / Size;
  if (count >= rows && bytes == Size) [[likely]] {
    PLUMB_UNROLL for (int64_t i = 0; i < rows; ++i) store_part<Size>(out.data + i * out.stride, block, i);
    return;
  }
  uint8_t copy[block_bytes];
  store(copy, block);
  for (int64_t i = 0; i < min(count, rows); ++i) copy_few(out.data + i * out.stride, copy + i * Size, bytes);
}

}  // namespace plumb::cpu::int8::PLUMB_ISA
