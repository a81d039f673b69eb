#include "backends/cpu/int8/kernels/declarations.h"

namespace plumb::cpu::int8::PLUMB_ISA {
namespace {

/// A strip of output pixels and a block of channels, from top to bottom.
class DepthwiseStrip {
 public:
  PLUMB_INLINE DepthwiseStrip(const Depthwise& job, int64_t first_pixel, int64_t channel, int64_t vectors)
      : job_(job),
        first_pixel_(first_pixel),
        pixels_(min(job.strip, job.x.output - first_pixel)),
        channel_(channel),
        vectors_(vectors),
        pairs_((job.x.kernel + 1) / 2),
        pixel_step_(job.x.stride / job.spacing * lanes),
        pair_step_(2 * job.x.dilation / job.spacing * lanes) {}

  PLUMB_INLINE void run() const {
    const Slide& y = job_.y;
    int64_t next = job_.first_row * y.stride;
    for (int64_t row = job_.first_row; row < job_.first_row + job_.row_count; ++row) {
      const int64_t top = row * y.stride;
      for (next = max(next, top); next < top + job_.ring_rows; ++next) lay_out(next);
      int64_t* offset = job_.tap_offsets;
      for (int64_t tap = 0; tap < y.kernel; ++tap) {
        const int64_t start = ring_offset(top + tap * y.dilation);
        for (int64_t pair = 0; pair < pairs_; ++pair) *offset++ = start + pair * pair_step_;
      }
      y.kernel* pairs_ == 6 ? convolve<6>(row) : convolve<0>(row);
    }
  }

 private:
  PLUMB_INLINE int64_t ring_offset(int64_t padded_row) const {
    return padded_row % job_.ring_rows * Depthwise::block_vectors * job_.positions * lanes;
  }

  [[gnu::noinline]] void lay_out(int64_t padded_row) const {
    const Slide x = job_.x;
    const int64_t row = padded_row - job_.y.pad;
    const uint64_t width = row >= 0 && row < job_.y.input ? x.input : 0;
    const uint8_t* pixels = job_.in.data + (width > 0 ? row : 0) * job_.in_row_stride + channel_;
    const int64_t stride = job_.in.stride;
    const int64_t spacing = job_.spacing;
    const int64_t plane = job_.positions * lanes;
    const int64_t vectors = vectors_;
    uint8_t padding[block_bytes];
    __builtin_memset(padding, job_.padding, sizeof padding);
    const auto pixel = [&](int64_t at) { return static_cast<uint64_t>(at) < width ? pixels + at * stride : padding; };
    const Ints flips = splat(job_.flip * 0x10001);
    int32_t* to = job_.ring + ring_offset(padded_row);
    const int32_t* last = to + (pixels_ - 1) * pixel_step_ + (pairs_ - 1) * pair_step_;
    for (int64_t at = first_pixel_ * x.stride - x.pad; to <= last; to += lanes, at += spacing) {
      const uint8_t* first = pixel(at);
      const uint8_t* second = pixel(at + x.dilation);
      PLUMB_UNROLL for (int64_t v = 0; v < Depthwise::block_vectors; ++v) {
        if (v < vectors)
          store(to + v * plane, (widen(first + v * lanes) | widen(second + v * lanes) << splat(16)) ^ flips);
      }
    }
  }

  /// `Taps` counts pairs, and is 0 if only the job knows.
  template <int Taps>
  [[gnu::noinline]] void convolve(int64_t row) const {
    const int64_t taps = Taps > 0 ? Taps : job_.y.kernel * pairs_;
    const Scaling scaling = job_.scaling;
    const Narrower narrow(scaling.narrowing);
    const int64_t* offsets = job_.tap_offsets;
    const int64_t step = pixel_step_;
    const int64_t pixels = pixels_;
    const int64_t weight_stride = 2 * job_.channels;
    for (int64_t v = 0; v < vectors_; ++v) {
      const int64_t channel = channel_ + v * lanes;
      const int16_t* weights = job_.weights + 2 * channel;
      const int32_t* in = job_.ring + v * job_.positions * lanes;
      Bytes out{job_.out.data + (row * job_.x.output + first_pixel_) * job_.out.stride + channel, job_.out.stride};
      const auto bias = load<Ints>(scaling.bias + channel);
      for (int64_t pixel = 0; pixel < pixels; pixel += 4, in += 4 * step) {
        Ints sums[4] = {bias, bias, bias, bias};
        const auto add_tap = [&](int64_t tap) {
          const Pairs weight = load_pairs(weights + tap * weight_stride);
          const int32_t* from = in + offsets[tap];
          PLUMB_UNROLL for (int i = 0; i < 4; ++i) sums[i] = add_pairs(sums[i], load_pairs(from + i * step), weight);
        };
        if constexpr (Taps > 0) {
          PLUMB_UNROLL for (int tap = 0; tap < Taps; ++tap) add_tap(tap);
        } else {
          for (int64_t tap = 0; tap < taps; ++tap) add_tap(tap);
        }
        store_rows<lanes>(finish_levels<1>(sums, scaling, channel, narrow), {out.data + pixel * out.stride, out.stride},
                          pixels - pixel, lanes);
      }
    }
  }

  const Depthwise& job_;
  int64_t first_pixel_;
  int64_t pixels_;
  int64_t channel_;
  int64_t vectors_;
  int64_t pairs_;
  int64_t pixel_step_;
  int64_t pair_step_;
};

template <class Visit>
PLUMB_INLINE void for_each_pixel(const Patch& patch, Visit visit) {
  for (int64_t y = 0; y < patch.pixels.rows; ++y) {
    for (int64_t x = 0; x < patch.pixels.columns; ++x)
      visit(patch.data + y * patch.row_stride + x * patch.pixel_stride);
  }
}

template <class Vector>
PLUMB_INLINE void maximum_by(const Patch& patch, uint8_t* out) {
  for_each_piece(patch.channels, sizeof(Vector), [&](int64_t channel) {
    Vector largest{};
    for_each_pixel(patch, [&](const uint8_t* pixel) {
      const Vector x = load<Vector>(pixel + channel) ^ patch.flip;
      largest = x > largest ? x : largest;
    });
    store<Vector>(out + channel, largest ^ patch.flip);
  });
}

}  // namespace

void depthwise(const Depthwise& rows) noexcept {
  const int64_t most = min<int64_t>(Depthwise::block_vectors, rows.channels / lanes);
  for (int64_t pixel = 0; pixel < rows.x.output; pixel += rows.strip) {
    for (int64_t channel = 0; channel < rows.channels; channel += most * lanes) {
      const int64_t vectors = min(most, (rows.channels - channel + lanes - 1) / lanes);
      DepthwiseStrip(rows, pixel, min(channel, rows.channels - vectors * lanes), vectors).run();
    }
  }
}

void maximum(const Patch& patch, uint8_t* out) noexcept {
  using Narrow = uint8_t __attribute__((vector_size(16)));
  const Patch copy = patch;
  if (patch.channels >= vector_bytes) return maximum_by<ByteVector>(copy, out);
  patch.channels >= 16 ? maximum_by<Narrow>(copy, out) : maximum_by<uint8_t>(copy, out);
}

void average(const Patch& patch, int32_t offset, const Scaling& scaling, uint8_t* out) noexcept {
  const Narrower narrow(scaling.narrowing);
  const Ints flip = splat(int32_t{patch.flip});
  const int64_t count = min<int64_t>(patch.channels, block_bytes);
  for_each_piece(patch.channels, count, [&](int64_t channel) {
    Ints sums[4] = {splat(offset), splat(offset), splat(offset), splat(offset)};
    uint8_t few[block_bytes] = {};
    for_each_pixel(patch, [&](const uint8_t* pixel) {
      if (count < block_bytes) copy_few(few, pixel, count);
      const uint8_t* from = count < block_bytes ? few : pixel + channel;
      PLUMB_UNROLL for (int64_t i = 0; i < 4; ++i) sums[i] = wrapping_add(sums[i], widen(from + i * lanes) ^ flip);
    });
    store_rows<block_bytes>(finish_levels<1>(sums, scaling, 0, narrow), {out + channel}, 1, count);
  });
}

}  // namespace plumb::cpu::int8::PLUMB_ISA
