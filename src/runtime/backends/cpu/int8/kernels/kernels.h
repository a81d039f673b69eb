#pragma once

#include "runtime/backends/cpu/kernels/kernels.h"

// What the integer kernels take, whatever their instruction set. Strides count bytes. A `flip` is 0x80 or 0, and is
// XORed with each byte: it turns int8 values into uint8 ones that lie 128 higher, and back.
namespace plumb::cpu::int8 {

/// The int32 sums in a vector, in every instruction set.
constexpr int lanes = 8;
/// The outputs in one panel of packed weights.
constexpr int panel_outputs = 2 * lanes;
/// The most rows in a tile of a product.
constexpr int tallest_tile = 8;
/// How far a product may read past the end of a row of its left operand.
constexpr int operand_slack = 32;

using ConstBytes = RowsOf<const uint8_t>;
using Bytes = RowsOf<uint8_t>;

/// q = clamp(steps + zero_point, low, high) ^ flip, computed as int8.
struct Narrowing {
  int16_t zero_point = 0;
  int8_t low = -128;
  int8_t high = 127;
  uint8_t flip = 0;
};

/// The first three give quantised values, as the `Rounding` of that name does. The others give int32 and float32.
enum class Finish : uint8_t { HalfEven, FixedPoint, HalfAway, Sums, Reals };

/// What becomes of sums. The arrays that the finish needs have an entry per channel, and a panel's worth more.
struct Scaling {
  Finish finish = Finish::Sums;
  Narrowing narrowing;
  const int32_t* bias = nullptr;
  const float* factor = nullptr;
  const int32_t* mantissa = nullptr;
  const int32_t* exponent = nullptr;
  const double* real = nullptr;

  // What the weights prove about every sum, which allows a quicker finish with the same bits.
  bool steps_fit_int16 = false;  ///< With `FixedPoint`, every exponent is negative too.
  /// Set if all sums are below 2^22 in magnitude: the bias plus the bits of `whole_floats`, so that a sum is a float.
  const int32_t* float_bias = nullptr;
};

/// Within 2^22 of this, consecutive floats are consecutive whole numbers.
constexpr float whole_floats = 0x1.8p23F;

/// out = finish(rows @ panels + bias). A row is `segments` runs of `run_bytes` each. Its elements are bytes, or int16
/// if `as_int16`, and so are the weights: [panel][step][output][elements per step].
struct Gemm {
  const uint8_t* const* rows = nullptr;      ///< With `tallest_tile` more entries, which can be read.
  const int64_t* segment_offsets = nullptr;  ///< In elements.
  int64_t segments = 1;
  int64_t run_bytes = 0;
  bool as_int16 = false;
  const uint8_t* panels = nullptr;
  Extent extent;
  Bytes out;
  Scaling scaling;
  int64_t first_channel = 0;
  const int32_t* row_terms = nullptr;  ///< Added to each row's sums, by kernels that have `sum_rows`.
};

/// Some output rows of a depthwise convolution with at least `lanes` channels.
struct Depthwise {
  Slide y;
  Slide x;
  int64_t first_row = 0;
  int64_t row_count = 0;
  int64_t first_channel = 0;  ///< In the weights and the scaling, which are for `all_channels`.
  int64_t channels = 0;
  int64_t all_channels = 0;
  ConstBytes in;  ///< As in `WindowRows`, as is the result.
  int64_t in_row_stride = 0;
  int64_t in_ring = INT64_MAX;
  uint8_t flip = 0;
  uint8_t padding = 0;            ///< Before the flip.
  Extent lane_taps;               ///< As in `Kernels`, or 1 x 1 for weights that bytes cannot hold.
  const void* weights = nullptr;  ///< [row][column][channel][lane], with the kernel cut into such parts.
  Bytes out;
  Scaling scaling;

  // A kernel of pairs lays out strips of the input as pairs of pixels, in a ring of rows.
  static constexpr int block_vectors = 4;
  static constexpr int tile_pixels = 4;
  /// A ring of strips this wide stays in the first cache.
  static constexpr int longest_strip = 40;
  int64_t strip = 0;      ///< Output pixels; a multiple of the tile.
  int64_t spacing = 1;    ///< Input pixels from one pair to the next.
  int64_t positions = 0;  ///< The most pairs in a row of a strip.
  int64_t ring_rows = 0;
  int32_t* ring = nullptr;          ///< [ring_rows][positions][block_vectors][lanes]
  const void** tap_rows = nullptr;  ///< Room for one per row of the kernel, and two more.
};

/// The pixels of one pooling window that lie inside the image.
struct Patch {
  const uint8_t* data = nullptr;
  int64_t row_stride = 0;
  int64_t pixel_stride = 0;
  Extent pixels;
  int64_t channels = 0;
  uint8_t flip = 0;
};

/// Quantised values that take part in arithmetic as (byte ^ flip) - zero_point.
struct Term {
  ConstBytes rows;
  bool one_per_row = false;
  uint8_t flip = 0;
  int32_t zero_point = 0;
};

/// As `QuantizedBinary`. Each scaling has one multiplier, for channel 0.
struct BinaryRows {
  Arithmetic kind = Arithmetic::Add;
  Term a;
  Term b;
  Scaling a_scaling;
  Scaling b_scaling;
  Scaling scaling;
  Bytes out;
  Extent extent;
};

/// out = narrow(x / scale), where x is float32 times any `gain` or, with a `shift`, quantised values * quant_scale *
/// gain + shift.
struct QuantizeRows {
  Term in;
  float quant_scale = 1;
  const float* gain = nullptr;   ///< One per column.
  const float* shift = nullptr;  ///< Likewise. If it is given, both have at least 32.
  float scale = 1;
  Narrowing narrowing;
  Bytes out;
  Extent extent;
};

/// The pixels of one tile of Winograd's F(4x4, 3x3).
struct TilePixels {
  Bytes pixels;
  int64_t row_stride = 0;
  Extent extent;  ///< Of an output tile, which the image may cut short.
  int64_t channels = 0;
};

struct Kernels {
  const char* name;
  /// Bytes per step of a product of bytes, or 0 if only the int16 form exists; and of that.
  int byte_step;
  int int16_step;
  /// The taps that a depthwise kernel multiplies at once: up to two of int16, or more of bytes, padded to four.
  Extent lane_taps;
  /// Whether one instruction adds four products of bytes. If not, Arm cannot add two by weights of -128.
  bool has_dot_product;
  /// Whether a product of bytes takes its left operand as int8 rather than uint8.
  bool signed_bytes;
  /// Whether a product of bytes is exact only for the weights of ops/weight_pairs.h.
  bool pairs_saturate;

  /// out = in ^ flip, or as int16 (in ^ flip) - 128 if `as_int16`.
  void (*prepare)(ConstBytes in, uint8_t flip, bool as_int16, Bytes out, Extent extent) noexcept;
  void (*product)(const Gemm& product) noexcept;
  /// Null, or writes `factor` times the sum of the first `length` bytes of a row's runs, for rows in whole fours.
  void (*sum_rows)(const Gemm& product, int64_t length, int32_t factor, int32_t* out) noexcept;
  void (*depthwise)(const Depthwise& rows) noexcept;

  /// From 6x6 int16 pixels to a row of int16 per point. It works in whole vectors of 16 channels.
  void (*winograd_input)(const TilePixels& in, Bytes points) noexcept;
  /// From a row of int32 per point, which are sums with the filters of `winograd_filter`, to quantised values.
  void (*winograd_output)(ConstBytes points, const Scaling& scaling, int64_t first_channel,
                          const TilePixels& out) noexcept;

  void (*maximum)(const Patch& patch, uint8_t* out) noexcept;
  /// Finishes `offset` + the sum of the flipped bytes with the multiplier of channel 0.
  void (*average)(const Patch& patch, int32_t offset, const Scaling& scaling, uint8_t* out) noexcept;

  void (*binary)(const BinaryRows& rows) noexcept;
  /// out = table[in], whatever the type of the bytes.
  void (*lookup)(const uint8_t* table, ConstBytes in, Bytes out, Extent extent) noexcept;
  void (*quantize)(const QuantizeRows& rows) noexcept;
  void (*quantize_to_int16)(ConstBytes in, float scale, Bytes out, Extent extent) noexcept;
  void (*dequantize)(const Term& in, float scale, Bytes out, Extent extent) noexcept;
  /// out[row] = parts[0][row][0], parts[1][row][0], ... for two or three parts; `extent` is that of each.
  void (*interleave)(const ConstBytes* parts, int count, Bytes out, Extent extent) noexcept;
};

}  // namespace plumb::cpu::int8
