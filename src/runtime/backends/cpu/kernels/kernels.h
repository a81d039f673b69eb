#pragma once

#include <cstdint>

// What the float kernels take, whatever their instruction set. Strides count elements. No kernel touches memory
// outside the ranges that it is given.
namespace plumb::cpu {

/// How the kernels' callers hold an fp16 number.
using HalfBits = uint16_t;

/// Rows of adjacent elements.
template <class Element>
struct RowsOf {
  Element* data = nullptr;
  int64_t stride = 0;
};
using ConstRows = RowsOf<const float>;
using Rows = RowsOf<float>;

struct Extent {
  int64_t rows = 0;
  int64_t columns = 0;
};

/// Each means what the UnaryKind of that name does.
enum class Function : uint8_t {
  Identity,
  Clip,
  LeakyRelu,
  Elu,
  HardSigmoid,
  HardSwish,
  Sigmoid,
  Silu,
  Tanh,
  Gelu,
  GeluTanh,
  Softplus,
  Erf,
  Exp,
  Abs,
  Neg,
  Sqrt,
  Reciprocal,
  Floor,
  Ceil,
  Round,
  Log,
  Sin,
  Cos,
  Sign,
};

struct Activation {
  Function function = Function::Identity;
  float alpha = 0;
  float beta = 0;
};

enum class Arithmetic : uint8_t { Add, Sub, Mul, Div, Min, Max, PRelu };

/// An operand of elementwise arithmetic.
template <class T>
struct BroadcastRowsOf {
  const T* data = nullptr;
  int64_t stride = 0;
  bool one_per_row = false;
};
using BroadcastRows = BroadcastRowsOf<float>;

/// The columns in one panel of packed weights.
constexpr int panel_columns = 16;

/// The left operand of a product. Row i starts at data + i / line * line_stride + i % line * stride, and is made of
/// `segments` runs of `depth` elements, so that a convolution's windows are rows without any copy.
template <class T>
struct GemmInputOf {
  const T* data = nullptr;
  int64_t stride = 0;
  int64_t depth = 0;
  int64_t first_row = 0;
  int64_t line = INT64_MAX;
  int64_t line_stride = 0;
  const int64_t* segment_offsets = nullptr;  ///< Null for one run at offset 0; otherwise `depth` is 1 or 4.
  int64_t segments = 1;
  int64_t adjacent_segments = 1;  ///< Each so many follow one another in memory.
};
using GemmInput = GemmInputOf<float>;

/// out = activation(in @ panels + bias + residual), or with `residual_last` activation(...) + residual.
template <class T>
struct GemmOf {
  GemmInputOf<T> in;
  const T* panels = nullptr;  ///< [panel][segments * depth][panel_columns]
  int64_t panel_stride = 0;
  RowsOf<T> out;
  Extent extent;
  const T* bias = nullptr;
  RowsOf<const T> residual;  ///< May be `out` itself.
  bool residual_last = false;
  Activation activation;
};
using Gemm = GemmOf<float>;

/// The longest row that `Kernels::dots` takes.
constexpr int64_t longest_dot = 8192;

/// A window along one axis of an image.
struct Slide {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;
  int64_t pad_end = 0;
};

enum class WindowKind : uint8_t { Depthwise, Max, Average, AverageWithPadding };

/// Some output rows of a depthwise convolution or a pooling, channels last.
template <class T>
struct WindowRowsOf {
  WindowKind kind = WindowKind::Depthwise;
  Slide y;
  Slide x;
  int64_t first_row = 0;
  int64_t row_count = 0;
  int64_t channels = 0;
  RowsOf<const T> in;  ///< Pixels. Input row r starts at in.data + r % ring * in_row_stride.
  int64_t in_row_stride = 0;
  int64_t ring = INT64_MAX;
  RowsOf<T> out;            ///< Pixels, from the start of `first_row`.
  RowsOf<const T> weights;  ///< A row per tap.
  const T* bias = nullptr;
  Activation activation;
  bool adds_to_out = false;  ///< An average over a volume sums its planes in `out`.
  int64_t planes = 1;        ///< How many of them the average divides by. With 0 it stays a sum.
};
using WindowRows = WindowRowsOf<float>;

// Winograd's F(4x4, 3x3) turns a tile of 6x6 pixels into 36 independent products, one per point, and F(2x2, 3x3)
// turns 4x4 pixels into 16.

/// A run of consecutive tiles of one image, counted row by row.
struct WinogradTiles {
  int size = 4;  ///< Outputs along each side: 2 or 4.
  Slide y;
  Slide x;
  int64_t first = 0;
  int64_t count = 0;
};

/// A run of tiles of F(4, 3) along one line. A tile's pixels lie a dilation apart, so that many tiles interleave, one
/// per phase, before the next four dilations begin.
struct LineTiles {
  int64_t first = 0;  ///< A pixel, which may lie in the padding.
  int64_t phase = 0;  ///< Of the first tile.
  int64_t dilation = 1;
  int64_t width = 0;  ///< Of the line. Pixels outside it are read as zeros, and not written.
  int64_t count = 0;
};

/// Matrices for all the points: [point][row][column].
template <class T>
struct PointMatricesOf {
  T* data = nullptr;
  int64_t point_stride = 0;
  int64_t row_stride = 0;
};
using PointMatrices = PointMatricesOf<float>;

/// sums = tiles @ filter, or += with `accumulate`, at each of some points and for one panel.
template <class T>
struct WinogradProductOf {
  PointMatricesOf<T> tiles;
  PointMatricesOf<T> filter;
  PointMatricesOf<T> sums;
  int points = 0;
  int64_t tile_count = 0;
  int64_t channels = 0;
  bool accumulate = false;
  const T* prefetch = nullptr;  ///< Fetched into the cache meanwhile.
  int64_t prefetch_size = 0;
};
using WinogradProduct = WinogradProductOf<float>;

/// What follows the output transform, for up to one panel of channels.
template <class T>
struct WinogradOutputOf {
  RowsOf<T> out;  ///< Pixels.
  int64_t channels = 0;
  const T* bias = nullptr;
  RowsOf<const T> residual;
  Activation clip;  ///< Identity or Clip.
};
using WinogradOutput = WinogradOutputOf<float>;

enum class Reduction : uint8_t { Sum, SumSquare, SumAbs, Max, Min };

/// Which position ArgMax or ArgMin asks for. NaN is the extreme in either direction.
struct Extreme {
  bool largest = true;
  bool last_of_ties = false;
};

/// The longest line in which an extreme is sought: positions are counted in float32.
constexpr int64_t longest_search = int64_t{1} << 24;

template <class T>
struct NormRowsOf {
  RowsOf<const T> in;
  RowsOf<T> out;
  Extent extent;
  float epsilon = 0;
  bool center = true;
  const T* scale = nullptr;  ///< With the bias, one per column or null.
  const T* bias = nullptr;
};
using NormRows = NormRowsOf<float>;

struct Costs;
namespace int8 {
struct Kernels;
}
namespace panels {
struct Kernels;
}

/// The kernels that an instruction set may have for fp16 as well as for float32. Elementwise ones may work in place.
template <class T>
struct KernelsOf {
  using In = RowsOf<const T>;
  using Out = RowsOf<T>;

  int lanes;
  bool fuses_hard_swish;  ///< Into `gemm` and `window`, as they all do a Clip.
  int window_rows;        ///< That `window` computes together.

  void (*gemm)(const GemmOf<T>& gemm) noexcept;
  void (*window)(const WindowRowsOf<T>& rows) noexcept;

  /// Writes a row of `channels` per tile. `in` holds the pixels of the image, and `in_row_stride` is its row's length.
  void (*winograd_input)(const WinogradTiles& tiles, In in, int64_t in_row_stride, int64_t channels,
                         PointMatricesOf<T> out) noexcept;
  /// Gives one row of points for `channels` lines of a panel, whose nine taps are `tap_stride` apart.
  void (*winograd_filter)(int tile_size, const T* panel, int64_t tap_stride, int64_t channels, int row,
                          PointMatricesOf<T> out) noexcept;
  void (*winograd_multiply)(const WinogradProductOf<T>& product) noexcept;
  void (*winograd_output)(const WinogradTiles& tiles, PointMatricesOf<T> sums,
                          const WinogradOutputOf<T>& output) noexcept;

  void (*activate)(Activation activation, In in, Out out, Extent extent) noexcept;
  void (*arithmetic)(Arithmetic kind, BroadcastRowsOf<T> a, BroadcastRowsOf<T> b, Out out, Extent extent) noexcept;
  /// out = activation((in - center) * scale + shift), with each of those per column. Only the scale must be given.
  void (*affine)(In in, const T* center, const T* scale, const T* shift, Activation activation, Out out,
                 Extent extent) noexcept;

  /// These two sum in float32.
  void (*sum_columns)(In in, Extent extent, float* out) noexcept;
  /// Each row's sum of squares, with a gain per column. It is 0 only for a row of zeros, however small the others are.
  void (*energies)(In in, Extent extent, const float* gains, float* out) noexcept;

  void (*softmax)(In in, Out out, Extent extent) noexcept;
  void (*norm)(const NormRowsOf<T>& rows) noexcept;

  /// `extent` is that of the input. These two move bits, so they serve any type of this size.
  void (*transpose)(In in, Out out, Extent extent) noexcept;
  /// out[row] = a[row][0], b[row][0], a[row][1], ...; `extent` is that of each input.
  void (*interleave)(In a, In b, Out out, Extent extent) noexcept;
};

/// One instruction set's kernels.
struct Kernels : KernelsOf<float> {
  const char* name;
  /// Winograd's transformed filters are kept up to this size. Larger ones are transformed as they stream in.
  int64_t most_kept_filter_bytes;

  /// `gemm` for very few columns, with its vectors along the rows.
  void (*dots)(const Gemm& gemm) noexcept;

  /// The same transforms in one dimension. `in` and the output start at the line's first pixel.
  void (*line_input)(const LineTiles& tiles, ConstRows in, int64_t channels, PointMatrices out) noexcept;
  void (*line_output)(const LineTiles& tiles, PointMatrices sums, const WinogradOutput& output) noexcept;

  /// out = the sum of weights[i] * rows[i], each of `length` elements.
  void (*blend)(const float* const* rows, const float* weights, int count, float* out, int64_t length) noexcept;

  /// One result per row, or per column, divided by `divisor`.
  void (*reduce_rows)(Reduction kind, ConstRows in, Extent extent, float divisor, float* out) noexcept;
  void (*reduce_columns)(Reduction kind, ConstRows in, Extent extent, float divisor, float* out) noexcept;
  /// Each column's mean, and the sum of its squared distances from that.
  void (*column_moments)(ConstRows in, Extent extent, float* means, float* squares) noexcept;
  /// One position per row, or per column.
  void (*search_rows)(Extreme extreme, ConstRows in, Extent extent, int64_t* out) noexcept;
  void (*search_columns)(Extreme extreme, ConstRows in, Extent extent, int64_t* out) noexcept;
  void (*log_softmax)(ConstRows in, Rows out, Extent extent) noexcept;

  /// Runs independent multiply-adds, and returns how many floating-point operations that was.
  double (*burn)(int64_t iterations) noexcept;

  /// Set by `select_kernels`: one set of float kernels may go with several of these.
  const int8::Kernels* integer = nullptr;
  const panels::Kernels* panels = nullptr;
  const KernelsOf<HalfBits>* half = nullptr;
  const Costs* costs = nullptr;

  template <class T>
  const KernelsOf<T>& of() const {
    if constexpr (sizeof(T) == sizeof(float)) {
      return *this;
    } else {
      return *half;
    }
  }
};

}  // namespace plumb::cpu
