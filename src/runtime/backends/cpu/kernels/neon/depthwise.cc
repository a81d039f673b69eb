#include "runtime/backends/cpu/kernels/declarations.h"
#include "runtime/backends/cpu/simd/neon_tile.h"

// 3x3 depthwise convolutions with a padding of at most 1. All nine weights stay in registers, and two rows of outputs
// share their loads.
namespace plumb::cpu::PLUMB_ISA {
namespace {

constexpr int taps = 3;
constexpr int height = 2;

/// Two rows of some output pixels.
template <int Stride>
struct Patch {
  static constexpr int input_rows = (height - 1) * Stride + taps;

  const Real* rows[input_rows];  ///< At the image's first pixel, or null for padding.
  int64_t first;                 ///< The first output pixel.
  Real* out;
  bool has_second_row;
};

template <int Stride, int Width>
[[gnu::noinline]] void run_patch(const WindowRows& job, const Patch<Stride>& patch) {
  constexpr int span = (Width - 1) * Stride + taps;
  constexpr int lead = 3;
  const int64_t origin = patch.first * Stride - job.x.pad;
  const bool has_first = origin >= 0;
  const bool has_last = origin + span <= job.x.input;
  const int64_t step = job.in.stride * static_cast<int64_t>(sizeof(Real));
  const int64_t out_stride = job.out.stride;
  const int64_t tap_stride = job.weights.stride;
  const Bounds bounds(job.activation);
  static constexpr Vec zeros = {};
  const int64_t last = job.channels - lanes;
  for (int64_t channel = 0;; channel = min(channel + lanes, last)) {
    Vec weights[taps * taps];
    Vec sums[height * Width];
    const Real* tap = job.weights.data + channel;
    PLUMB_UNROLL for (Vec& weight : weights) {
      weight = load_near<0, Vec>(tap);
      tap += tap_stride;
      asm("" : "+r"(tap));
    }
    const void* bias = job.bias != nullptr ? static_cast<const void*>(job.bias + channel) : &zeros;
    PLUMB_UNROLL for (Vec& sum : sums) sum = load_near<0, Vec>(bias);
    PLUMB_UNROLL for (int row = 0; row < Patch<Stride>::input_rows; ++row) {
      if (__builtin_expect(patch.rows[row] == nullptr, 0)) continue;
      const auto* in = reinterpret_cast<const uint8_t*>(patch.rows[row] + channel) + origin * step;
      Vec x[span];
      PLUMB_UNROLL for (int i = -lead; i < span; ++i) {
        if (const int next = i + lead; next < span) {
          const bool is_real = next == 0 ? has_first : next < span - 1 || has_last;
          x[next] = load_near<0, Vec>(is_real ? static_cast<const void*>(in) : &zeros);
          in += step;
          asm("" : "+r"(in));
        }
        PLUMB_UNROLL for (int use = 0; use < height * taps; ++use) {
          const int y = use / taps;
          const int ky = row - y * Stride;
          const int from_start = i - use % taps;
          if (ky < 0 || ky >= taps || from_start < 0 || from_start % Stride != 0 || from_start / Stride >= Width)
            continue;
          accumulate_in_order(sums[y * Width + from_start / Stride], x[i], weights[ky * taps + use % taps]);
        }
      }
    }
    apply_fused(job.activation, bounds, sums);
    PLUMB_UNROLL for (int y = 0; y < height; ++y) {
      if (y > 0 && !patch.has_second_row) break;
      Real* out = patch.out + y * job.x.output * out_stride + channel;
      PLUMB_UNROLL for (int i = 0; i < Width; ++i, out += out_stride) {
        asm("" : "+r"(out));
        store_at(out, sums[y * Width + i]);
      }
    }
    if (channel == last) break;
  }
}

template <int Stride, int Width>
void run_rows(const WindowRows& job) {
  const int64_t width = job.x.output;
  Patch<Stride> patch;
  for (int64_t done = 0; done < job.row_count; done += height) {
    patch.has_second_row = done + 1 < job.row_count;
    for (int i = 0; i < Patch<Stride>::input_rows; ++i) {
      const int64_t row = (job.first_row + done) * Stride - job.y.pad + i;
      const bool is_real = row >= 0 && row < job.y.input && (i < taps || patch.has_second_row);
      patch.rows[i] = is_real ? job.in.data + (row < job.ring ? row : row % job.ring) * job.in_row_stride : nullptr;
    }
    Real* out = job.out.data + done * width * job.out.stride;
    for (int64_t x = 0; x < width; x += Width) {
      // The last patch is moved back to overlap the one before.
      patch.first = min(x, width - Width);
      patch.out = out + patch.first * job.out.stride;
      run_patch<Stride, Width>(job, patch);
    }
    if (!is_fused(job.activation))
      activate(job.activation, {out, job.out.stride}, {out, job.out.stride},
               {patch.has_second_row ? 2 * width : width, job.channels});
  }
}

}  // namespace

bool depthwise_by_two_rows(const WindowRows& job) noexcept {
  const Slide& x = job.x;
  const auto suits = [&](const Slide& axis) {
    return axis.kernel == taps && axis.dilation == 1 && axis.stride == x.stride;
  };
  const int64_t overhang = (x.output - 1) * x.stride + taps - x.pad - x.input;
  if (job.kind != WindowKind::Depthwise || !suits(x) || !suits(job.y) || x.stride > 2 || x.pad > 1 || overhang > 1 ||
      x.output < 4 || job.channels < lanes || job.row_count < height) {
    return false;
  }
  const auto padded = [&](int64_t width) {
    return x.output < width ? INT64_MAX : (x.output + width - 1) / width * width;
  };
  // Narrow patches load more for each output.
  const bool is_narrow = padded(4) + x.output / 4 < min(padded(7), padded(8));
  if (x.stride == 2) {
    is_narrow ? run_rows<2, 4>(job) : padded(7) < padded(8) ? run_rows<2, 7>(job) : run_rows<2, 8>(job);
  } else {
    is_narrow ? run_rows<1, 4>(job) : padded(7) < padded(8) ? run_rows<1, 7>(job) : run_rows<1, 8>(job);
  }
  return true;
}

}  // namespace plumb::cpu::PLUMB_ISA
