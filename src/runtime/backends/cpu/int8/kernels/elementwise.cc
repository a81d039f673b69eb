#include <utility>

#include "runtime/backends/cpu/int8/kernels/declarations.h"

namespace plumb::cpu::int8::PLUMB_ISA {
namespace {

/// Gives whole blocks of the rows of an operand with elements of `Size` bytes, also where a row holds less.
template <int64_t Size>
class Reader {
 public:
  PLUMB_INLINE Reader(ConstBytes rows, bool one_per_row, int64_t columns)
      : rows_(rows),
        one_per_row_(one_per_row),
        columns_(columns),
        step_(one_per_row || columns < block_bytes ? 0 : Size) {}

  PLUMB_INLINE void start(int64_t row, uint8_t* spare) {
    row_ = rows_.data + row * rows_.stride;
    if (step_ != 0) return;
    if (one_per_row_) {
      __builtin_memset(spare, *row_, block_bytes);
    } else if constexpr (Size == 1) {
      copy_few(spare, row_, columns_);
    } else {
      __builtin_memcpy(spare, row_, columns_ * Size);
    }
    row_ = spare;
  }

  PLUMB_INLINE const uint8_t* at(int64_t column) const { return row_ + column * step_; }

 private:
  ConstBytes rows_;
  bool one_per_row_;
  int64_t columns_;
  int64_t step_;
  const uint8_t* row_ = nullptr;
};

class TermReader : public Reader<1> {
 public:
  PLUMB_INLINE TermReader(const Term& term, int64_t columns)
      : Reader(term.rows, term.one_per_row, columns),
        flip_(splat(int32_t{term.flip})),
        zero_point_(splat(term.zero_point)) {}

  PLUMB_INLINE Ints centered(int64_t column, int64_t vector) const {
    return (widen(at(column) + vector * lanes) ^ flip_) - zero_point_;
  }

 private:
  Ints flip_;
  Ints zero_point_;
};

/// Stores `block(column)` all over the rows, and keeps the readers in step.
template <class Make, class... Readers>
PLUMB_INLINE void fill_blocks(Bytes out, Extent extent, Make block, Readers&... readers) {
  uint8_t spare[sizeof...(Readers)][4 * block_bytes] = {};
  const int64_t count = min<int64_t>(extent.columns, block_bytes);
  for (int64_t row = 0; row < extent.rows; ++row) {
    int next = 0;
    (readers.start(row, spare[next++]), ...);
    uint8_t* to = out.data + row * out.stride;
    for_each_piece(
        extent.columns, count, [&](int64_t column) __attribute__((always_inline)) {
          store_rows<block_bytes>(block(column), {to + column}, 1, count);
        });
  }
}

/// As `fill_blocks`, for a function `steps(column, vector)` whose results are narrowed.
template <class Steps, class... Readers>
PLUMB_INLINE void fill_quantized(Bytes out, Extent extent, Narrowing narrowing, Steps steps, Readers&... readers) {
  const Narrower narrow(narrowing);
  const auto block = [&](int64_t column) __attribute__((always_inline)) {
    Ints vectors[4];
    PLUMB_UNROLL for (int i = 0; i < 4; ++i) vectors[i] = steps(column, i);
    return narrow(vectors);
  };
  fill_blocks(out, extent, block, readers...);
}

using Sixteen = uint8_t __attribute__((vector_size(16)));

/// Bytes [First, First + 16) of two or three vectors, interleaved.
template <int Count, int First, int... Lane>
PLUMB_INLINE Sixteen interleaved(const Sixteen (&parts)[Count], std::integer_sequence<int, Lane...>) {
  const Sixteen two =
      __builtin_shufflevector(parts[0], parts[1], ((First + Lane) / Count + (First + Lane) % Count % 2 * 16)...);
  if constexpr (Count == 2) return two;
  return __builtin_shufflevector(two, parts[Count - 1],
                                 ((First + Lane) % Count == 2 ? 16 + (First + Lane) / Count : Lane)...);
}

template <int Count>
PLUMB_INLINE void interleave_rows(const ConstBytes* parts, Bytes out, Extent extent) {
  constexpr std::make_integer_sequence<int, 16> all_lanes;
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* from[Count];
    PLUMB_UNROLL for (int i = 0; i < Count; ++i) from[i] = parts[i].data + row * parts[i].stride;
    uint8_t* to = out.data + row * out.stride;
    if (extent.columns < 16) {
      for (int64_t i = 0; i < Count * extent.columns; ++i) to[i] = from[i % Count][i / Count];
      continue;
    }
    for_each_piece(extent.columns, 16, [&](int64_t column) {
      Sixteen vectors[Count];
      PLUMB_UNROLL for (int i = 0; i < Count; ++i) vectors[i] = load<Sixteen>(from[i] + column);
      store(to + Count * column, interleaved<Count, 0>(vectors, all_lanes));
      store(to + Count * column + 16, interleaved<Count, 16>(vectors, all_lanes));
      if constexpr (Count == 3) store(to + Count * column + 32, interleaved<Count, 32>(vectors, all_lanes));
    });
  }
}

}  // namespace

void prepare(ConstBytes in, uint8_t flip, bool as_int16, Bytes out, Extent extent) noexcept {
  using Narrow = uint8_t __attribute__((vector_size(16)));
  using Wider = int16_t __attribute__((vector_size(32)));
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* from = in.data + row * in.stride;
    uint8_t* to = out.data + row * out.stride;
    if (extent.columns < 16) {
      for (int64_t i = 0; i < extent.columns; ++i) {
        as_int16 ? store(to + 2 * i, static_cast<int16_t>((from[i] ^ flip) - 128))
                 : store<uint8_t>(to + i, from[i] ^ flip);
      }
    } else if (as_int16) {
      for_each_piece(extent.columns, 16, [&](int64_t i) {
        store(to + 2 * i, __builtin_convertvector(load<Narrow>(from + i) ^ flip, Wider) - 128);
      });
    } else if (extent.columns < vector_bytes) {
      for_each_piece(extent.columns, 16, [&](int64_t i) { store(to + i, load<Narrow>(from + i) ^ flip); });
    } else {
      for_each_piece(extent.columns, vector_bytes,
                     [&](int64_t i) { store(to + i, load<ByteVector>(from + i) ^ flip); });
    }
  }
}

void binary(const BinaryRows& rows) noexcept {
  const BinaryRows job = rows;
  TermReader a(job.a, job.extent.columns);
  TermReader b(job.b, job.extent.columns);
  if (job.kind == Arithmetic::Mul) {
    return with_finish(
        job.scaling.finish, [&]<Finish Kind>() __attribute__((always_inline)) {
          const Multipliers<Kind> scale(job.scaling, 0);
          const auto steps = [&](int64_t column, int i) __attribute__((always_inline)) {
            return scale(a.centered(column, i) * b.centered(column, i));
          };
          fill_quantized(job.out, job.extent, job.scaling.narrowing, steps, a, b);
        });
  }
  const int32_t sign = job.kind == Arithmetic::Sub ? -1 : 1;
  if (job.scaling.finish == Finish::FixedPoint) {
    const Multipliers<Finish::FixedPoint> a_scale(job.a_scaling, 0);
    const Multipliers<Finish::FixedPoint> b_scale(job.b_scaling, 0);
    const Multipliers<Finish::FixedPoint> scale(job.scaling, 0);
    const auto steps = [&](int64_t column, int i) __attribute__((always_inline)) {
      const Ints left = a_scale(a.centered(column, i) << splat(20));
      const Ints right = b_scale(b.centered(column, i) << splat(20));
      return scale(sign < 0 ? left - right : left + right);
    };
    return fill_quantized(job.out, job.extent, job.scaling.narrowing, steps, a, b);
  }
  const Floats a_factor = splat(*job.a_scaling.factor);
  const Floats b_factor = splat(static_cast<float>(sign) * *job.b_scaling.factor);
  const auto steps = [&](int64_t column, int i) __attribute__((always_inline)) {
    return round_to_even(to_floats(a.centered(column, i)) * a_factor + to_floats(b.centered(column, i)) * b_factor);
  };
  fill_quantized(job.out, job.extent, job.scaling.narrowing, steps, a, b);
}

void lookup(const uint8_t* table, ConstBytes in, Bytes out, Extent extent) noexcept {
#ifdef PLUMB_HAS_PANEL_VECTORS
  if (extent.columns >= 64) {
    const PanelTable find(table);
    for (int64_t row = 0; row < extent.rows; ++row, in.data += in.stride, out.data += out.stride)
      for_each_piece(extent.columns, 64, [&](int64_t i) { store(out.data + i, find(load<__m512i>(in.data + i))); });
    return;
  }
#endif
  const Table find(table);
  Reader<1> x(in, false, extent.columns);
  fill_blocks(
      out, extent, [&](int64_t column) __attribute__((always_inline)) { return find(x.at(column)); }, x);
}

void quantize(const QuantizeRows& rows) noexcept {
  const QuantizeRows job = rows;
  const Floats scale = splat(job.scale);
  if (job.gain == nullptr) {
    Reader<4> x(job.in.rows, false, job.extent.columns);
    const auto steps = [&](int64_t column, int i) {
      return round_to_even(load<Floats>(x.at(column) + i * sizeof(Floats)) / scale);
    };
    return fill_quantized(job.out, job.extent, job.narrowing, steps, x);
  }
  if (job.shift == nullptr) {
    Reader<4> x(job.in.rows, false, job.extent.columns);
    float few[block_bytes] = {};
    if (job.extent.columns < block_bytes) __builtin_memcpy(few, job.gain, job.extent.columns * sizeof(float));
    const float* gain = job.extent.columns < block_bytes ? few : job.gain;
    const auto scaled = [&](int64_t column, int64_t i) __attribute__((always_inline)) {
      return load<Floats>(x.at(column) + i * sizeof(Floats)) * load<Floats>(gain + column + i * lanes);
    };
    // Plumb's quantiser puts the scale into the gains, since a division would take most of the time.
    if (job.scale == 1)
      return fill_quantized(
          job.out, job.extent, job.narrowing, [&](int64_t column, int i) { return round_to_even(scaled(column, i)); },
          x);
    return fill_quantized(
        job.out, job.extent, job.narrowing,
        [&](int64_t column, int i) { return round_to_even(scaled(column, i) / scale); }, x);
  }
  TermReader x(job.in, job.extent.columns);
  const Floats quant_scale = splat(job.quant_scale);
  const auto steps = [&](int64_t column, int64_t i) __attribute__((always_inline)) {
    const int64_t at = column + i * lanes;
    const Floats real = to_floats(x.centered(column, i)) * quant_scale;
    return round_to_even((real * load<Floats>(job.gain + at) + load<Floats>(job.shift + at)) / scale);
  };
  fill_quantized(job.out, job.extent, job.narrowing, steps, x);
}

void quantize_to_int16(ConstBytes in, float scale, Bytes out, Extent extent) noexcept {
  using Four = float __attribute__((vector_size(16)));
  using FourInts = int32_t __attribute__((vector_size(16)));
  using FourShorts = int16_t __attribute__((vector_size(8)));
  const auto rounded = [=](Four x) {
    x /= scale;
    x = x > -32768.0F ? x : Four{} - 32768.0F;
    x = x < 32767.0F ? x : Four{} + 32767.0F;
    return __builtin_convertvector(__builtin_bit_cast(FourInts, x + whole_floats), FourShorts);
  };
  for (int64_t row = 0; row < extent.rows; ++row, in.data += in.stride, out.data += out.stride) {
    int64_t i = 0;
    for (; i + 4 <= extent.columns; i += 4) store(out.data + 2 * i, rounded(load<Four>(in.data + 4 * i)));
    for (; i < extent.columns; ++i) store<int16_t>(out.data + 2 * i, rounded(Four{} + load<float>(in.data + 4 * i))[0]);
  }
}

void dequantize(const Term& in, float scale, Bytes out, Extent extent) noexcept {
  const Term term = in;
  for (int64_t row = 0; row < extent.rows; ++row) {
    const uint8_t* from = term.rows.data + row * term.rows.stride;
    uint8_t* to = out.data + row * out.stride;
    if (extent.columns < lanes) {
      for (int64_t i = 0; i < extent.columns; ++i) {
        store(to + 4 * i, static_cast<float>((from[i] ^ term.flip) - term.zero_point) * scale);
      }
      continue;
    }
    for_each_piece(extent.columns, lanes, [&](int64_t i) {
      store(to + 4 * i,
            to_floats((widen(from + i) ^ splat(int32_t{term.flip})) - splat(term.zero_point)) * splat(scale));
    });
  }
}

void interleave(const ConstBytes* parts, int count, Bytes out, Extent extent) noexcept {
  count == 2 ? interleave_rows<2>(parts, out, extent) : interleave_rows<3>(parts, out, extent);
}

}  // namespace plumb::cpu::int8::PLUMB_ISA
