#include "runtime/backends/cpu/int8/kernels/declarations.h"

namespace plumb::cpu::int8::PLUMB_ISA {
namespace {

constexpr int64_t block_vectors = Depthwise::block_vectors;
constexpr int64_t tile_pixels = Depthwise::tile_pixels;
/// The int32 from one pair of pixels to the next in the ring.
constexpr int64_t position_size = block_vectors * lanes;

#ifdef PLUMB_HAS_PANEL_VECTORS
using Sums = PanelSums;
using Taps = PanelSums;
PLUMB_INLINE Taps load_taps(const void* from) { return load<Taps>(from); }
#else
using Sums = Ints;
using Taps = Pairs;
PLUMB_INLINE Taps load_taps(const void* from) { return load_pairs(from); }
#endif

/// A strip of output pixels and a block of 1, 2 or 4 vectors of channels, from top to bottom.
class DepthwiseStrip {
 public:
  PLUMB_INLINE DepthwiseStrip(const Depthwise& job, int64_t first_pixel, int64_t channel, int vectors)
      : job_(job),
        first_pixel_(first_pixel),
        pixels_(min(job.strip, job.x.output - first_pixel)),
        channel_(channel),
        vectors_(vectors),
        pairs_((job.x.kernel + 1) / 2),
        pixel_step_(job.x.stride / job.spacing),
        pair_step_(2 * job.x.dilation / job.spacing) {}

  PLUMB_INLINE void run() const {
    const Slide& y = job_.y;
    const Convolve convolve = choose();
    alignas(Sums) Ints sums[Depthwise::longest_strip * block_vectors];
    int64_t waiting = 0;
    int64_t next = job_.first_row * y.stride;
    int64_t top_slot = 0;
    const int64_t end = job_.first_row + job_.row_count;
    for (int64_t row = job_.first_row; row < end; ++row, top_slot = slot_after(top_slot, y.stride)) {
      const int64_t top = row * y.stride;
      for (next = max(next, top); next < top + job_.ring_rows; ++next) lay_out(next, ring_row(top_slot, next - top));
      for (int64_t tap = 0; tap < y.kernel; ++tap) job_.tap_rows[tap] = ring_row(top_slot, tap * y.dilation);
      (this->*convolve)(sums + waiting * vectors_);
      waiting += pixels_;
      // Whole rows follow one another in the result, so short ones are finished together.
      if (pixels_ == job_.x.output && waiting + job_.strip <= Depthwise::longest_strip && row + 1 < end) continue;
      uint8_t* out =
          job_.out.data + ((row - job_.first_row) * job_.x.output + first_pixel_ + pixels_ - waiting) * job_.out.stride;
      store_quantized(sums, vectors_, job_.scaling, job_.first_channel + channel_, {out + channel_, job_.out.stride},
                      {waiting, int64_t{vectors_} * lanes});
      waiting = 0;
    }
  }

 private:
  using Convolve = void (DepthwiseStrip::*)(Ints* sums) const;

  PLUMB_INLINE int64_t slot_after(int64_t slot, int64_t rows) const {
    slot += min(rows, job_.ring_rows);
    return slot < job_.ring_rows ? slot : slot - job_.ring_rows;
  }
  PLUMB_INLINE int32_t* ring_row(int64_t slot, int64_t rows) const {
    return job_.ring + slot_after(slot, rows) * job_.positions * position_size;
  }

  PLUMB_INLINE Convolve choose() const {
    if (pixel_step_ != 1 || pair_step_ > 2 || vectors_ * sizeof(Ints) < sizeof(Sums))
      return &DepthwiseStrip::convolve_any;
    if (pairs_ == 2 && job_.y.kernel == 3)
      return pair_step_ == 2 ? &DepthwiseStrip::convolve<3, 2, 2> : &DepthwiseStrip::convolve<3, 2, 1>;
    if (pairs_ == 3) return pair_step_ == 2 ? &DepthwiseStrip::convolve<0, 3, 2> : &DepthwiseStrip::convolve<0, 3, 1>;
    return &DepthwiseStrip::convolve_any;
  }

  [[gnu::noinline]] void lay_out(int64_t padded_row, int32_t* to) const {
    const Slide x = job_.x;
    const int64_t row = padded_row - job_.y.pad;
    const uint64_t width = row >= 0 && row < job_.y.input ? x.input : 0;
    const uint8_t* pixels = job_.in.data +
                            (width == 0           ? 0
                             : row < job_.in_ring ? row
                                                  : row % job_.in_ring) *
                                job_.in_row_stride +
                            channel_;
    const int64_t stride = job_.in.stride;
    const int64_t spacing = job_.spacing;
    const int64_t vectors = vectors_;
    const uint8_t flip = job_.flip;
    uint8_t padding[block_bytes];
    __builtin_memset(padding, job_.padding, sizeof padding);
    const auto pixel = [&](int64_t at) { return static_cast<uint64_t>(at) < width ? pixels + at * stride : padding; };
    const int32_t* last = to + ((pixels_ - 1) * pixel_step_ + (pairs_ - 1) * pair_step_) * position_size;
    int64_t at = first_pixel_ * x.stride - x.pad;
    if (vectors == block_vectors) {
      for (; to <= last; to += position_size, at += spacing)
        store_block_of_pairs(to, pixel(at), pixel(at + x.dilation), flip);
      return;
    }
    for (; to <= last; to += position_size, at += spacing) {
      store_pairs(to, pixel(at), pixel(at + x.dilation), flip);
      if (vectors == 2) store_pairs(to + lanes, pixel(at) + lanes, pixel(at + x.dilation) + lanes, flip);
    }
  }

  /// For each vector, `prepare(weights)` gives a function that adds all the taps to a tile at an offset in the rows.
  template <class Vector, class Prepare>
  PLUMB_INLINE void for_each_tile(Ints* sums, int64_t pixel_step, Prepare prepare) const {
    const int64_t vectors = vectors_;
    const int64_t pixels = pixels_;
    for (int64_t v = 0; v < vectors; v += sizeof(Vector) / sizeof(Ints)) {
      const int64_t channel = job_.first_channel + channel_ + v * lanes;
      const auto bias = load<Vector>(job_.scaling.bias + channel);
      const auto add = prepare(static_cast<const int16_t*>(job_.weights) + 2 * channel);
      Ints* to = sums + v;
      for (int64_t pixel = 0; pixel < pixels; pixel += tile_pixels) {
        Vector tile[tile_pixels] = {bias, bias, bias, bias};
        add(tile, pixel * pixel_step * position_size + v * lanes);
        PLUMB_UNROLL for (int i = 0; i < tile_pixels; ++i, to += vectors) store(to, tile[i]);
      }
    }
  }

  /// One row of the kernel. Each pair of inputs is loaded once.
  template <int PairCount, int PairStep>
  PLUMB_INLINE static void add_row(Sums (&tile)[tile_pixels], const int32_t* in, const Taps* weights) {
    PLUMB_UNROLL for (int i = 0; i < tile_pixels + (PairCount - 1) * PairStep; ++i) {
      const Taps x = load_taps(in + i * position_size);
      PLUMB_UNROLL for (int pair = 0; pair < PairCount; ++pair) {
        const int pixel = i - pair * PairStep;
        if (pixel >= 0 && pixel < tile_pixels) tile[pixel] = add_pairs(tile[pixel], x, weights[pair]);
      }
    }
  }

  /// `Rows` is 0 if only the job knows. Otherwise the weights stay in registers.
  template <int Rows, int PairCount, int PairStep>
  [[gnu::noinline, gnu::flatten]] void convolve(Ints* sums) const {
    const int64_t stride = 2 * job_.all_channels;
    const auto row_at = [rows = job_.tap_rows](int64_t i) { return static_cast<const int32_t*>(rows[i]); };
    for_each_tile<Sums>(sums, 1, [&](const int16_t* weights) {
      if constexpr (Rows > 0) {
        Taps kept[Rows * PairCount];
        const int32_t* starts[Rows];
        PLUMB_UNROLL for (int i = 0; i < Rows * PairCount; ++i) kept[i] = load_taps(weights + i * stride);
        PLUMB_UNROLL for (int i = 0; i < Rows; ++i) starts[i] = row_at(i);
        return [=](Sums(&tile)[tile_pixels], int64_t offset) {
          PLUMB_UNROLL for (int64_t i = 0; i < Rows; ++i)
              add_row<PairCount, PairStep>(tile, starts[i] + offset, kept + i * PairCount);
        };
      } else {
        return [=, height = job_.y.kernel](Sums(&tile)[tile_pixels], int64_t offset) {
          const int16_t* next = weights;
          for (int64_t row = 0; row < height; ++row) {
            Taps line[PairCount];
            PLUMB_UNROLL for (int i = 0; i < PairCount; ++i, next += stride) line[i] = load_taps(next);
            add_row<PairCount, PairStep>(tile, row_at(row) + offset, line);
          }
        };
      }
    });
  }

  [[gnu::noinline, gnu::flatten]] void convolve_any(Ints* sums) const {
    for_each_tile<Ints>(sums, pixel_step_, [&](const int16_t* weights) {
      return [=, this](Ints(&tile)[tile_pixels], int64_t offset) {
        const int16_t* next = weights;
        for (int64_t row = 0; row < job_.y.kernel; ++row) {
          const int32_t* in = static_cast<const int32_t*>(job_.tap_rows[row]) + offset;
          for (int64_t pair = 0; pair < pairs_;
               ++pair, next += 2 * job_.all_channels, in += pair_step_ * position_size) {
            const Pairs weight = load_pairs(next);
            PLUMB_UNROLL for (int i = 0; i < tile_pixels; ++i) {
              tile[i] = add_pairs(tile[i], load_pairs(in + i * pixel_step_ * position_size), weight);
            }
          }
        }
      };
    });
  }

  const Depthwise& job_;
  int64_t first_pixel_;
  int64_t pixels_;
  int64_t channel_;
  int vectors_;
  int64_t pairs_;
  int64_t pixel_step_;  ///< In positions, as is the next.
  int64_t pair_step_;
};

}  // namespace

void depthwise(const Depthwise& rows) noexcept {
  for (int64_t pixel = 0; pixel < rows.x.output; pixel += rows.strip) {
    for (int64_t channel = 0; channel < rows.channels;) {
      // The last block is moved back to overlap the one before.
      int vectors = block_vectors;
      while (vectors > 1 &&
             (vectors > rows.channels / lanes || int64_t{vectors} * lanes / 2 >= rows.channels - channel))
        vectors /= 2;
      const int64_t width = int64_t{vectors} * lanes;
      DepthwiseStrip(rows, pixel, min(channel, rows.channels - width), vectors).run();
      channel += width;
    }
  }
}

}  // namespace plumb::cpu::int8::PLUMB_ISA
