#pragma once

#include "backends/cpu/int8/simd/vec.h"

namespace plumb::cpu::int8::PLUMB_ISA {

void prepare(ConstBytes in, uint8_t flip, bool wide, Bytes out, Extent extent) noexcept;
void product(const Product& product) noexcept;
void depthwise(const Depthwise& rows) noexcept;
void winograd_input(const TilePixels& in, Bytes points) noexcept;
void winograd_output(ConstBytes points, const Scaling& scaling, int64_t first_channel, const TilePixels& out) noexcept;
void maximum(const Patch& patch, uint8_t* out) noexcept;
void average(const Patch& patch, int32_t offset, const Scaling& scaling, uint8_t* out) noexcept;
void binary(const BinaryRows& rows) noexcept;
void lookup(const uint8_t* table, ConstBytes in, Bytes out, Extent extent) noexcept;
void quantize(const QuantizeRows& rows) noexcept;
void dequantize(const Term& in, float scale, Bytes out, Extent extent) noexcept;
void interleave(const ConstBytes* parts, int count, Bytes out, Extent extent) noexcept;

/// Multiplies and rounds by `Finish::HalfAway`, in place.
void round_half_away(int32_t* sums, const double* reals) noexcept;

/// Sums times the multipliers of eight channels, rounded by TFLite's rule.
PLUMB_INLINE Ints fixed_point_steps(Ints sums, const Scaling& scaling, int64_t channel) {
  const auto exponent = load<Ints>(scaling.exponent + channel);
  const Ints left = exponent & (exponent > splat(0));
  const Ints right = left - exponent;
  const Ints high = rounded_high_product(sums << left, load<Ints>(scaling.mantissa + channel));
  const Ints mask = (splat(-1) << right) ^ splat(-1);
  const Ints threshold = (mask >> splat(1)) - (high >> splat(31));
  return (high >> right) - ((high & mask) > threshold);
}

/// The levels of four vectors of sums. Vector i holds the channels from `channel + i % Across * lanes` on.
template <int Across>
PLUMB_INLINE Block finish_levels(const Ints (&sums)[4], const Scaling& scaling, int64_t channel,
                                 const Narrower& narrow) {
  Ints steps[4];
  if (scaling.finish == Finish::HalfEven) [[likely]] {
    PLUMB_UNROLL for (int64_t i = 0; i < 4; ++i) {
      steps[i] = round_to_even(to_floats(sums[i]) * load<Floats>(scaling.factor + channel + i % Across * lanes));
    }
  } else if (scaling.finish == Finish::FixedPoint) {
    PLUMB_UNROLL for (int64_t i = 0; i < 4; ++i) steps[i] =
        fixed_point_steps(sums[i], scaling, channel + i % Across * lanes);
  } else {
    int32_t values[4][lanes];
    PLUMB_UNROLL for (int i = 0; i < 4; ++i) store(values[i], sums[i]);
    for (int64_t i = 0; i < 4; ++i) round_half_away(values[i], scaling.real + channel + i % Across * lanes);
    PLUMB_UNROLL for (int i = 0; i < 4; ++i) steps[i] = load<Ints>(values[i]);
  }
  return narrow(steps);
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
