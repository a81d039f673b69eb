#include "runtime/backends/cpu/int8/kernels/neon/product_forms.h"
#include "runtime/backends/cpu/int8/kernels/neon/requantize.h"

namespace plumb::cpu::int8::PLUMB_ISA {
namespace {

/// Progress down one panel.
struct Strip {
  const uint8_t* panel;
  int64_t channel;
  int64_t columns;
  const uint8_t* const* rows;
  int64_t rows_left;
  Bytes out;
  uintptr_t ahead;  ///< In the next panel, which each tile fetches a share of.
  int64_t ahead_step;
};

template <int Vecs, int Count>
PLUMB_INLINE void store_words_of(const int32x4_t (&words)[Count], Bytes out) {
  PLUMB_UNROLL for (int i = 0; i < Count / Vecs; ++i, out.data += out.stride) {
    PLUMB_UNROLL for (int64_t j = 0; j < Vecs; ++j)
        vst1q_s32(reinterpret_cast<int32_t*>(out.data) + 4 * j, words[i * Vecs + j]);
  }
}

template <int Vecs, int Count>
PLUMB_INLINE void finish(int32x4_t (&sums)[Count], const Scaling& scaling, const Strip& strip) {
  constexpr int height = Count / Vecs;
  Bytes out = strip.out;
  const bool is_whole = strip.columns == int64_t{4} * Vecs && strip.rows_left >= height;
  const Extent extent{min<int64_t>(height, strip.rows_left), strip.columns};
  if (scaling.steps_fit_int16) {
    uint8x16_t bytes[(Count + 3) / 4];
    requantize<Vecs>(sums, scaling, strip.channel, bytes);
    uint8_t copy[sizeof bytes];
    if (!is_whole) out = {copy, int64_t{4} * Vecs};
    PLUMB_UNROLL for (int i = 0; i < height; ++i, out.data += out.stride) Vecs == 4 ? store(out.data, bytes[i])
                                                                                    : store_eight(out.data, bytes, i);
    for (int64_t i = 0; !is_whole && i < extent.rows; ++i)
      copy_few(strip.out.data + i * strip.out.stride, copy + i * out.stride, extent.columns);
  } else if (scaling.finish == Finish::Reals && is_whole) {
    PLUMB_UNROLL for (int64_t j = 0; j < Vecs; ++j) {
      const float32x4_t factor = vld1q_f32(scaling.factor + strip.channel + 4 * j);
      PLUMB_UNROLL for (int i = 0; i < height; ++i) sums[i * Vecs + j] =
          vreinterpretq_s32_f32(vcvtq_f32_s32(sums[i * Vecs + j]));
      PLUMB_UNROLL for (int i = 0; i < height; ++i) sums[i * Vecs + j] =
          vreinterpretq_s32_f32(vreinterpretq_f32_s32(sums[i * Vecs + j]) * factor);
    }
    store_words_of<Vecs>(sums, out);
  } else if (scaling.finish == Finish::Sums && is_whole) {
    store_words_of<Vecs>(sums, out);
  } else {
    finish_slowly(sums, Vecs, scaling, strip.channel, out, extent);
  }
}

PLUMB_INLINE int32x4_t load_bias(const int32_t* bias, int vec) {
  return vec == 0   ? load_near<0, int32x4_t>(bias)
         : vec == 1 ? load_near<16, int32x4_t>(bias)
         : vec == 2 ? load_near<32, int32x4_t>(bias)
                    : load_near<48, int32x4_t>(bias);
}

template <int Vecs, int Count>
PLUMB_INLINE void add_row_terms(int32x4_t (&sums)[Count], const int32_t* terms) {
  PLUMB_UNROLL for (int i = 0; i < Count; i += Vecs) {
    const int32x4_t term = vld1q_dup_s32(terms + i / Vecs);
    PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) sums[i + j] += term;
  }
}

/// Makes tiles while more than `until` rows are left.
template <class Form, int Height, int Vecs>
[[gnu::noinline]] void run_tiles(const Gemm& product, Strip& given, int64_t until) {
  Strip strip = given;
  uintptr_t ahead = strip.ahead;
  const int64_t ahead_step = strip.ahead_step;
  const int32_t* bias = first_sums(product.scaling) + strip.channel;
  const int64_t element_size = product.as_int16 ? 2 : 1;
  const int64_t run = product.run_bytes;
  for (; strip.rows_left > until;
       strip.rows_left -= Height, strip.rows += Height, strip.out.data += Height * strip.out.stride) {
    const void* rows[Height];
    int32x4_t sums[Height * Vecs];
    PLUMB_UNROLL for (int i = 0; i < Height; ++i) rows[i] = strip.rows[i];
    PLUMB_UNROLL for (int i = 0; i < Height * Vecs; ++i) sums[i] = load_bias(bias, i % Vecs);
    if constexpr (!std::is_same_v<Form, Int16Form>) {
      if (product.row_terms != nullptr) add_row_terms<Vecs>(sums, product.row_terms + (strip.rows - product.rows));
    }
    Form::template trade<Height, Vecs>(sums);
    const uint8_t* line = strip.panel;
    const int64_t* segment = product.segment_offsets;
    do {
      int64_t offset = *segment * element_size;
      if (run >= 16) {
        Form::template add<16, Height, Vecs>(sums, rows, line, run >> 4, [&] {
          __builtin_prefetch(reinterpret_cast<const void*>(ahead += ahead_step), 0,
                             2);  // NOLINT(performance-no-int-to-ptr)
          return (offset += 16) - 16;
        });
      }
      if ((run & 8) != 0) Form::template add<8, Height, Vecs>(sums, rows, line, 1, [=] { return offset; });
      if constexpr (Form::least_bytes == 4) {
        if ((run & 4) != 0)
          Form::template add<4, Height, Vecs>(sums, rows, line, 1, [=] { return offset + (run & 8); });
      }
    } while (++segment != product.segment_offsets + product.segments);
    Form::template trade<Height, Vecs>(sums);
    finish<Vecs>(sums, product.scaling, strip);
  }
  given = strip;
  given.ahead = ahead;
}

template <class Form>
void multiply(const Gemm& product) {
  // Matrix instructions take rows in pairs.
  constexpr int lowest = Form::least_bytes == 8 ? 2 : 1;
  const int64_t size = product.segments * product.run_bytes * panel_outputs;
  const int64_t result_bytes = product.scaling.finish < Finish::Sums ? 1 : 4;
  const int64_t rows = product.extent.rows;
  const int64_t ahead_step = min<int64_t>(64, 256 * Form::tallest / rows);
  const uint8_t* panel = product.panels;
  for (int64_t column = 0; column < product.extent.columns; column += panel_outputs, panel += size) {
    Strip strip{panel,
                product.first_channel + column,
                min<int64_t>(product.extent.columns - column, panel_outputs),
                product.rows,
                rows,
                {product.out.data + column * result_bytes, product.out.stride},
                reinterpret_cast<uintptr_t>(panel + size),
                ahead_step};
    if (strip.columns <= lanes && rows > 2) {
      run_tiles<Form, tallest_tile, 2>(product, strip, 0);
      continue;
    }
    if (rows >= Form::tallest) run_tiles<Form, Form::tallest, 4>(product, strip, Form::tallest - 1);
    if (strip.rows_left > 1) run_tiles<Form, 2, 4>(product, strip, 1);
    if (strip.rows_left > 0) run_tiles<Form, lowest, 4>(product, strip, 0);
  }
}

PLUMB_INLINE int32x4_t add_bytes(int32x4_t sums, uint8x16_t bytes) {
  return vpadalq_s16(sums, vpaddlq_s8(vreinterpretq_s8_u8(bytes)));
}

}  // namespace

void sum_rows(const Gemm& product, int64_t length, int32_t factor, int32_t* out) noexcept {
  constexpr int count = 4;
  // A run is padded to whole words, with bytes that are not its own.
  const uint8x16_t last_bytes = vreinterpretq_u8_u32(vdupq_n_u32((1U << length % 4 * 8) - 1));
  for (int64_t row = 0; row < product.extent.rows; row += count) {
    int32x4_t sums[count] = {};
    const auto add = [&]<int Bytes, bool IsPartial = false>(int64_t at) __attribute__((always_inline)) {
      PLUMB_UNROLL for (int i = 0; i < count; ++i) {
        const uint8x16_t bytes = load_in_order<Bytes>(product.rows[row + i], at);
        sums[i] = add_bytes(sums[i], IsPartial ? bytes & last_bytes : bytes);
      }
      return at + Bytes;
    };
    for (int64_t segment = 0; segment < product.segments; ++segment) {
      int64_t at = product.segment_offsets[segment];
      for (const int64_t end = at + (length & -16); at < end;) at = add.operator()<16>(at);
      if ((length & 8) != 0) at = add.operator()<8>(at);
      if ((length & 4) != 0) at = add.operator()<4>(at);
      if ((length & 3) != 0) add.operator()<4, true>(at);
    }
    vst1q_s32(out + row, vmulq_n_s32(vpaddq_s32(vpaddq_s32(sums[0], sums[1]), vpaddq_s32(sums[2], sums[3])), factor));
  }
}

void product(const Gemm& product) noexcept {
  product.as_int16 ? multiply<Int16Form>(product) : multiply<ByteForm>(product);
}

}  // namespace plumb::cpu::int8::PLUMB_ISA
