#include "runtime/backends/cpu/int8/kernels/neon/requantize.h"

namespace plumb::cpu::int8::neon {
extern const Kernels kernels;
}

// A run of output pixels and eight channels at a time. Each column of the input is loaded once for each group of the
// kernel's rows, and feeds every output that it belongs to.
namespace plumb::cpu::int8::PLUMB_ISA {
namespace {

/// One row at a time, as int16.
template <bool Flips>
struct RowForm {
  static constexpr int rows = 1;
  using Column = int16x8_t;

  PLUMB_INLINE static Column column(const uint8x8_t (&pixels)[rows]) {
    return Flips ? vreinterpretq_s16_u16(vsubl_u8(pixels[0], vdup_n_u8(128))) : vmovl_s8(vreinterpret_s8_u8(pixels[0]));
  }
  PLUMB_INLINE static Column taps(const uint8_t* from) { return load<Column>(from); }
  PLUMB_INLINE static void add(int32x4_t* sums, Column x, Column weights) {
    sums[0] = vmlal_s16(sums[0], vget_low_s16(x), vget_low_s16(weights));
    sums[1] = vmlal_high_s16(sums[1], x, weights);
  }
};

#ifdef __ARM_FEATURE_DOTPROD
/// Three rows in one dot product, whose fourth weight is 0.
template <bool Flips>
struct DotForm {
  static constexpr int rows = 3;
  struct Column {
    int8x16_t low;
    int8x16_t high;
  };

  PLUMB_INLINE static Column column(const uint8x8_t (&pixels)[rows]) {
    const auto zip = [](uint8x8_t a, uint8x8_t b) {
      uint16x8_t pairs;
      asm("zip1 %0.16b, %1.16b, %2.16b" : "=w"(pairs) : "w"(a), "w"(b));
      return Flips ? pairs ^ 0x8080 : pairs;
    };
    const uint16x8_t upper = zip(pixels[0], pixels[1]);
    const uint16x8_t lower = zip(pixels[2], pixels[2]);
    return {vreinterpretq_s8_u16(vzip1q_u16(upper, lower)), vreinterpretq_s8_u16(vzip2q_u16(upper, lower))};
  }
  PLUMB_INLINE static Column taps(const uint8_t* from) { return {load<int8x16_t>(from), load<int8x16_t>(from + 16)}; }
  PLUMB_INLINE static void add(int32x4_t* sums, Column x, Column weights) {
    sums[0] = vdotq_s32(sums[0], x.low, weights.low);
    sums[1] = vdotq_s32(sums[1], x.high, weights.high);
  }
};
#endif

/// A bit for each of `count` pixels, `step` apart from `first` on, that lies in [0, width).
PLUMB_INLINE uint32_t real_pixels(int64_t first, int64_t step, int count, int64_t width) {
  const auto before = [&](int64_t pixel) {
    const int64_t distance = max<int64_t>(pixel - first, 0);
    return (1U << min<int64_t>(step == 1 ? distance : (distance + step - 1) / step, count)) - 1;
  };
  return before(width) & ~before(0);
}

/// Adds `Kernel` columns of one group of rows. `offset` is that of the first pixel, and `step` that to the next.
template <class Form, int Kernel, int Stride, int Width>
PLUMB_INLINE void add_group(int32x4_t* sums, const void* const* rows, int64_t offset, int64_t step, uint32_t real,
                            const uint8_t* padding, const uint8_t* weights, int64_t tap_stride) {
  typename Form::Column taps[Kernel];
  PLUMB_UNROLL for (int k = 0; k < Kernel; ++k) taps[k] = Form::taps(weights + k * tap_stride);
  const uint8_t* in[Form::rows];
  int64_t steps[Form::rows];
  PLUMB_UNROLL for (int r = 0; r < Form::rows; ++r) {
    in[r] = rows[r] != nullptr ? static_cast<const uint8_t*>(rows[r]) + offset : padding;
    steps[r] = rows[r] != nullptr ? step : 0;
  }
  constexpr int span = (Width - 1) * Stride + Kernel;
  uint8x8_t pixels[Form::rows] = {};
  PLUMB_UNROLL for (int i = -1; i < span; ++i) {
    const typename Form::Column x = Form::column(pixels);
    // The next loads fill the wait for this column on an in-order core.
    if (i + 1 < span) {
      const bool is_real = __builtin_expect((real & (1U << (i + 1))) != 0, 1);
      PLUMB_UNROLL for (int r = 0; r < Form::rows; ++r) {
        const uint8_t* from = in[r];
        pixels[r] = is_real ? vld1_u8(from) : vld1_u8(padding);
        from += steps[r];
        asm("" : "+r"(from));
        in[r] = from;
      }
    }
    PLUMB_UNROLL for (int k = 0; k < Kernel; ++k) {
      const int output = (i - k) / Stride;
      if (i >= k && (i - k) % Stride == 0 && output < Width) Form::add(sums + 2 * output, x, taps[k]);
    }
  }
}

/// `Width` output pixels from `first` on. A `Kernel` of 1 serves any window, one column of it at a time.
template <class Form, int Kernel, int Stride, int Width>
[[gnu::noinline]] void run_pixels(const Depthwise& job, int64_t first, uint8_t* out) {
  constexpr int span = (Width - 1) * Stride + Kernel;
  constexpr int64_t channel_bytes = sizeof(typename Form::Column) / lanes;
  const Slide& x = job.x;
  const int64_t origin = first * x.stride - x.pad;
  const int64_t spacing = Kernel == 1 ? x.stride : 1;
  const int64_t outputs = min<int64_t>(Width, x.output - first);
  const int64_t tap_stride = job.all_channels * channel_bytes;
  const uint32_t all_real = real_pixels(origin, spacing, span, x.input);
  uint8_t padding[lanes];
  __builtin_memset(padding, job.padding, lanes);
  for (int64_t done = 0; done < job.channels; done += lanes) {
    // The last vector is moved back to overlap the one before.
    const int64_t own_channel = min(done, job.channels - lanes);
    const int64_t channel = job.first_channel + own_channel;
    int32x4_t sums[2 * Width];
    PLUMB_UNROLL for (int i = 0; i < 2 * Width; ++i) sums[i] =
        load<int32x4_t>(first_sums(job.scaling) + channel + i % 2 * 4);
    const uint8_t* weights = static_cast<const uint8_t*>(job.weights) + channel * channel_bytes;
    int64_t row = 0;
    do {
      for (int64_t tap = 0; tap < (Kernel == 1 ? x.kernel : 1); ++tap, weights += Kernel * tap_stride) {
        const int64_t left = origin + tap * x.dilation;
        add_group<Form, Kernel, Stride, Width>(
            sums, job.tap_rows + row, left * job.in.stride + own_channel, spacing * job.in.stride,
            Kernel == 1 ? real_pixels(left, spacing, span, x.input) : all_real, padding, weights, tap_stride);
      }
    } while ((row += Form::rows) < job.y.kernel);
    Bytes to{out + own_channel, job.out.stride};
    if (!job.scaling.steps_fit_int16) {
      finish_slowly(sums, 2, job.scaling, channel, to, {outputs, lanes});
      continue;
    }
    uint8x16_t bytes[(Width + 1) / 2];
    requantize<2>(sums, job.scaling, channel, bytes);
    PLUMB_UNROLL for (int i = 0; i < Width; ++i, to.data += to.stride) {
      if (i > 0 && i == outputs) break;
      store_eight(to.data, bytes, i);
    }
  }
}

struct RunKernel {
  void (*run)(const Depthwise& job, int64_t first, uint8_t* out);
  int64_t width;
};

template <class Form, int Kernel, int Stride>
RunKernel of_width(int64_t outputs) {
  const auto padded = [&](int64_t width) { return (outputs + width - 1) / width * width; };
  if (outputs <= 4) return {run_pixels<Form, Kernel, Stride, 4>, 4};
  return padded(7) < padded(8) ? RunKernel{run_pixels<Form, Kernel, Stride, 7>, 7}
                               : RunKernel{run_pixels<Form, Kernel, Stride, 8>, 8};
}

template <class Form>
RunKernel choose(const Slide& x) {
  if (x.dilation == 1 && x.stride <= 2) {
    if (x.kernel == 3) return x.stride == 1 ? of_width<Form, 3, 1>(x.output) : of_width<Form, 3, 2>(x.output);
    if (x.kernel == 5) return x.stride == 1 ? of_width<Form, 5, 1>(x.output) : of_width<Form, 5, 2>(x.output);
  }
  return {run_pixels<Form, 1, 1, 8>, 8};
}

}  // namespace

void depthwise(const Depthwise& job) noexcept {
#ifdef __ARM_FEATURE_DOTPROD
  if (job.lane_taps.rows == 1) return neon::kernels.depthwise(job);
  const RunKernel kernel = job.flip != 0 ? choose<DotForm<true>>(job.x) : choose<DotForm<false>>(job.x);
#else
  const RunKernel kernel = job.flip != 0 ? choose<RowForm<true>>(job.x) : choose<RowForm<false>>(job.x);
#endif
  const Slide& y = job.y;
  uint8_t* out = job.out.data;
  for (int64_t row = job.first_row; row < job.first_row + job.row_count; ++row, out += job.x.output * job.out.stride) {
    for (int64_t tap = 0; tap < y.kernel + 2; ++tap) {
      const int64_t at = row * y.stride - y.pad + tap * y.dilation;
      const bool is_real = tap < y.kernel && at >= 0 && at < y.input;
      job.tap_rows[tap] =
          is_real ? job.in.data + (at < job.in_ring ? at : at % job.in_ring) * job.in_row_stride : nullptr;
    }
    for (int64_t first = 0; first < job.x.output; first += kernel.width)
      kernel.run(job, first, out + first * job.out.stride);
  }
}

}  // namespace plumb::cpu::int8::PLUMB_ISA
