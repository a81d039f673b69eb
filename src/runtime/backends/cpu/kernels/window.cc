#include "runtime/backends/cpu/kernels/gemm_tile.h"

namespace plumb::cpu::PLUMB_ISA {
namespace {

/// The taps [first, end) of one window that fall inside the input.
struct Taps {
  int64_t origin;  ///< The input position of tap 0.
  int64_t first;
  int64_t end;

  PLUMB_INLINE Taps(const Slide& slide, int64_t output) : origin(output * slide.stride - slide.pad) {
    if (slide.dilation == 1) {
      first = max<int64_t>(0, -origin);
      end = min(slide.kernel, slide.input - origin);
    } else {
      first = max<int64_t>(0, (slide.dilation - 1 - origin) / slide.dilation);
      end = min(slide.kernel, (slide.input - origin + slide.dilation - 1) / slide.dilation);
    }
    end = max(first, end);
  }

  /// What an average divides by.
  PLUMB_INLINE int64_t counted(const Slide& slide, WindowKind kind) const {
    if (kind == WindowKind::Average) return end - first;
    return min(slide.kernel, (slide.input + slide.pad_end - origin + slide.dilation - 1) / slide.dilation);
  }
};

/// The input rows under one output row.
struct RowWindow {
  Taps taps;
  int64_t first_offset;
  int64_t step;
  int64_t wrap;

  PLUMB_INLINE RowWindow(const WindowRows& job, int64_t row)
      : taps(job.y, row), step(job.y.dilation * job.in_row_stride) {
    const int64_t first_row = taps.origin + taps.first * job.y.dilation;
    const bool wraps = job.ring < job.y.input;
    first_offset = (wraps ? first_row % job.ring : first_row) * job.in_row_stride;
    wrap = wraps ? job.ring * job.in_row_stride : INT64_MAX;
  }

  PLUMB_INLINE int64_t next(int64_t offset) const {
    return offset + step >= wrap ? offset + step - wrap : offset + step;
  }
};

/// A run of output pixels in one row, whose windows slide by whole input pixels of `in_stride`.
struct Run {
  int64_t in_offset;  ///< Of the first window's first tap, which may lie in the padding.
  int64_t in_stride;
  uint32_t real_inputs;  ///< A bit for each input pixel that is not padding.
  Real* out;
  int64_t out_stride;
  int64_t outputs;
};

/// A depthwise convolution, or with `Max` a pooling. Each input vector is loaded once per kernel row, and feeds every
/// output that it belongs to.
template <bool Max, int Kernel, int Stride, int Width, bool Edge>
[[gnu::noinline]] void slide_run(const WindowRows& job, const RowWindow& rows, const Run& given) {
  constexpr int span = (Width - 1) * Stride + Kernel;
  // An in-order core needs its loads well before their use, which takes spare registers.
  constexpr int lead = sizeof(Vec) == 16 && registers >= 32 ? 3 : 0;
  const Run run = given;
  const Bounds bounds(job.activation);
  const int64_t tap_stride = job.weights.stride;
  const int64_t last = job.channels - lanes;
  const Vec neutral = splat(Max ? -infinity : 0);
  // The last vector is moved back to overlap the one before, so none is partial.
  for (int64_t channel = 0;; channel = min(channel + lanes, last)) {
    Vec sums[Width];
    const Vec bias = job.bias != nullptr ? load(job.bias + channel) : neutral;
    PLUMB_UNROLL for (Vec& sum : sums) sum = bias;
    const Real* tap = Max ? nullptr : job.weights.data + rows.taps.first * Kernel * tap_stride + channel;
    int64_t row = rows.first_offset;
    for (int64_t ky = rows.taps.first; ky < rows.taps.end; ++ky, row = rows.next(row)) {
      Vec weights[Kernel];
      PLUMB_UNROLL for (int k = 0; k < Kernel && !Max; ++k, tap += tap_stride) weights[k] = load(tap);
      const Real* in = job.in.data + (row + run.in_offset + channel);
      Vec x[span];
      PLUMB_UNROLL for (int i = -lead; i < span; ++i, in += run.in_stride) {
        if (i + lead < span) {
          // Hides the address, or the compiler keeps a spilled table of them.
          asm("" : "+r"(in));
          const bool is_padding = Edge && __builtin_expect((run.real_inputs & (1U << (i + lead))) == 0, 0);
          if (lead == 0 && is_padding) continue;
          x[i + lead] = is_padding ? neutral : load(in);
        }
        PLUMB_UNROLL for (int k = 0; k < Kernel; ++k) {
          const int output = (i - k) / Stride;
          if (i < k || (i - k) % Stride != 0 || output >= Width) continue;
          Max ? static_cast<void>(sums[output] = maximum(sums[output], x[i]))
              : accumulate(sums[output], x[i], weights[k]);
        }
      }
    }
    apply_fused(job.activation, bounds, sums);
    Real* out = run.out + channel;
    PLUMB_UNROLL for (int i = 0; i < Width; ++i, out += run.out_stride) {
      asm("" : "+r"(out));
      if (!Edge || i < run.outputs) store(out, sums[i]);
    }
    if (channel == last) break;
  }
}

/// With a dilation, each of its phases is an undilated row with wider strides.
template <int Kernel, int Stride, int Width, bool Max = false>
void slide_runs(const WindowRows& job, const RowWindow& rows, Real* out) {
  constexpr int span = (Width - 1) * Stride + Kernel;
  constexpr uint32_t all = (1U << span) - 1;
  const int64_t dilation = job.x.dilation;
  const auto phases_in = [&](int64_t pixels) { return dilation == 1 ? pixels : (pixels + dilation - 1) / dilation; };
  for (int64_t phase = 0; phase < dilation; ++phase) {
    for (int64_t x = phase; x < job.x.output; x += Width * dilation) {
      const int64_t origin = x * Stride - job.x.pad;
      const int64_t before = min<int64_t>(span, max<int64_t>(0, phases_in(-origin)));
      const int64_t until = min<int64_t>(span, max<int64_t>(0, phases_in(job.x.input - origin)));
      const Run run{origin * job.in.stride,   dilation * job.in.stride,  ((1U << until) - 1) & ~((1U << before) - 1),
                    out + x * job.out.stride, dilation * job.out.stride, phases_in(job.x.output - x)};
      if (run.real_inputs == all && run.outputs >= Width) {
        slide_run<Max, Kernel, Stride, Width, false>(job, rows, run);
      } else {
        slide_run<Max, Kernel, Stride, Width, true>(job, rows, run);
      }
    }
  }
}

/// `Vecs` vectors of one output pixel, for any window. The last has `count` lanes.
template <WindowKind Kind, int Vecs>
PLUMB_INLINE void slide_pixel(const WindowRows& job, const RowWindow& rows, const Taps& columns, int64_t channel,
                              int count, float divisor, Real* out) {
  const auto lanes_of = [&](int vec) { return vec == Vecs - 1 ? count : lanes; };
  Vec sums[Vecs];
  PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) {
    const bool biased = Kind == WindowKind::Depthwise && job.bias != nullptr;
    sums[j] =
        biased ? load(job.bias + channel + j * lanes, lanes_of(j)) : splat(Kind == WindowKind::Max ? -infinity : 0);
    if (Kind == WindowKind::Average && job.adds_to_out) sums[j] = load(out + channel + j * lanes, lanes_of(j));
  }
  const int64_t step = job.x.dilation * job.in.stride;
  int64_t row = rows.first_offset;
  for (int64_t ky = rows.taps.first; ky < rows.taps.end; ++ky, row = rows.next(row)) {
    int64_t at = row + columns.origin * job.in.stride + columns.first * step + channel;
    for (int64_t kx = columns.first; kx < columns.end; ++kx, at += step) {
      PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) {
        const Vec x = load(job.in.data + at + j * lanes, lanes_of(j));
        if constexpr (Kind == WindowKind::Depthwise) {
          const Real* tap = job.weights.data + (ky * job.x.kernel + kx) * job.weights.stride + channel;
          sums[j] = mul_add(x, load(tap + j * lanes, lanes_of(j)), sums[j]);
        } else {
          sums[j] = Kind == WindowKind::Max ? maximum(sums[j], x) : sums[j] + x;
        }
      }
    }
  }
  if constexpr (Kind == WindowKind::Average) {
    PLUMB_UNROLL for (Vec& sum : sums) sum /= splat(divisor);
  }
  apply_fused(job.activation, Bounds(job.activation), sums);
  PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) store(out + channel + j * lanes, sums[j], lanes_of(j));
}

template <WindowKind Kind>
void slide_row(const WindowRows& given, const RowWindow& given_rows, Real* out) {
  const WindowRows job = given;
  const RowWindow rows = given_rows;
  const int64_t counted_rows = Kind == WindowKind::Average ? rows.taps.counted(job.y, job.kind) * job.planes : 1;
  for (int64_t x = 0; x < job.x.output; ++x, out += job.out.stride) {
    const Taps columns(job.x, x);
    const int64_t counted = Kind == WindowKind::Average ? counted_rows * columns.counted(job.x, job.kind) : 1;
    const auto divisor = static_cast<float>(max<int64_t>(counted, 1));
    int64_t channel = 0;
    for (; channel + 4 * lanes <= job.channels; channel += 4 * lanes) {
      slide_pixel<Kind, 4>(job, rows, columns, channel, lanes, divisor, out);
    }
    const int64_t left = job.channels - channel;
    if (left == 0) continue;
    const int count = static_cast<int>((left - 1) % lanes + 1);
    with_constant<4>((left + lanes - 1) / lanes, [&]<int Vecs>() {
      if (count == lanes) {
        slide_pixel<Kind, Vecs>(job, rows, columns, channel, lanes, divisor, out);
      } else {
        slide_pixel<Kind, Vecs>(job, rows, columns, channel, count & (lanes - 1), divisor, out);
      }
    });
  }
}

using RowKernel = void (*)(const WindowRows& job, const RowWindow& rows, Real* out);

template <int Kernel, int Stride>
RowKernel depthwise_of_width(int64_t outputs) {
  const auto padded = [&](int64_t width) { return (outputs + width - 1) / width * width; };
  return padded(7) < padded(8) ? slide_runs<Kernel, Stride, 7> : slide_runs<Kernel, Stride, 8>;
}

RowKernel choose_row_kernel(const WindowRows& job) {
  const Slide& x = job.x;
  constexpr bool has_pools = has_part("Pool");
  if (has_pools && job.kind == WindowKind::Max) {
    if (job.channels < lanes || x.output < 4 || x.dilation > 1 || x.stride > 2) return slide_row<WindowKind::Max>;
    if (x.kernel == 3) return x.stride == 1 ? slide_runs<3, 1, 7, true> : slide_runs<3, 2, 7, true>;
    return x.kernel == 2 && x.stride == 2 ? slide_runs<2, 2, 7, true> : slide_row<WindowKind::Max>;
  }
  if (has_pools && job.kind != WindowKind::Depthwise) return slide_row<WindowKind::Average>;
  const int64_t outputs = (x.output + x.dilation - 1) / x.dilation;
  if (job.channels >= lanes && outputs > 1 && (x.stride == 1 || (x.stride == 2 && x.dilation == 1))) {
    if (x.kernel == 3) return x.stride == 1 ? depthwise_of_width<3, 1>(outputs) : depthwise_of_width<3, 2>(outputs);
    if (x.kernel == 5) return x.stride == 1 ? depthwise_of_width<5, 1>(outputs) : depthwise_of_width<5, 2>(outputs);
    if (x.kernel == 7 && x.stride == 1) return depthwise_of_width<7, 1>(outputs);
  }
  return slide_row<WindowKind::Depthwise>;
}

}  // namespace

void window(const WindowRows& job) noexcept {
#ifdef PLUMB_MULTIPLIES_BY_LANE
  if (depthwise_by_two_rows(job)) return;
#endif
  const RowKernel row_kernel = choose_row_kernel(job);
  Real* out = job.out.data;
  for (int64_t row = job.first_row; row < job.first_row + job.row_count; ++row, out += job.x.output * job.out.stride) {
    row_kernel(job, RowWindow(job, row), out);
    if (!is_fused(job.activation)) {
      activate(job.activation, {out, job.out.stride}, {out, job.out.stride}, {job.x.output, job.channels});
    }
  }
}

}  // namespace plumb::cpu::PLUMB_ISA
