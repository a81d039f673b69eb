#include "runtime/backends/cpu/int8/kernels/declarations.h"

namespace plumb::cpu::int8::PLUMB_ISA {
namespace {

template <int Vecs, Finish Kind>
[[gnu::noinline]] void store_fours(const Ints* sums, const Scaling& scaling, int64_t channel, Bytes out,
                                   Extent extent) {
  constexpr int64_t rows = 4 / Vecs;
  constexpr int64_t width = int64_t{Vecs} * lanes;
  const Narrower narrow(scaling.narrowing);
  Multipliers<Kind> multipliers[Vecs];
  PLUMB_UNROLL for (int64_t i = 0; i < Vecs; ++i) multipliers[i] = {scaling, channel + i * lanes};
  const auto store_four = [&](int64_t count, int64_t bytes) __attribute__((always_inline)) {
    Ints steps[4];
    PLUMB_UNROLL for (int i = 0; i < 4; ++i) steps[i] = multipliers[i % Vecs](sums[i]);
    store_rows<width>(narrow(steps), out, count, bytes);
    extent.rows -= rows;
    sums += 4;
    out.data += rows * out.stride;
  };
  if (Kind != Finish::HalfAway && extent.columns == width) {
    while (extent.rows >= rows) store_four(rows, width);
  }
  while (extent.rows > 0) store_four(extent.rows, extent.columns);
}

}  // namespace

void store_quantized(Ints* sums, int vecs, const Scaling& scaling, int64_t channel, Bytes out, Extent extent) noexcept {
#ifdef PLUMB_HAS_PANEL_VECTORS
  if (vecs == 4 && scaling.finish == Finish::HalfEven)
    return store_half_even<2>(reinterpret_cast<const PanelSums*>(sums), {2, 1}, scaling, channel, out, extent);
#endif
  for (int64_t i = extent.rows * vecs; i % 4 != 0; ++i) sums[i] = splat(0);
  with_finish(scaling.finish, [&]<Finish Kind>() {
    if (vecs == 2) return store_fours<2, Kind>(sums, scaling, channel, out, extent);
    (vecs == 4 ? store_fours<4, Kind> : store_fours<1, Kind>)(sums, scaling, channel, out, extent);
  });
}

void store_words(Ints* sums, int vecs, const Scaling& scaling, int64_t channel, Bytes out, Extent extent) noexcept {
  if (scaling.finish == Finish::Reals && extent.columns == panel_outputs && vecs == 2) {
    const Floats factors[2] = {load<Floats>(scaling.factor + channel), load<Floats>(scaling.factor + channel + lanes)};
    for (int64_t i = 0; i < extent.rows; ++i, out.data += out.stride) {
      PLUMB_UNROLL for (int j = 0; j < 2; ++j) store(out.data + j * sizeof(Floats), to_floats(*sums++) * factors[j]);
    }
    return;
  }
  for (int64_t i = 0; i < extent.rows; ++i) {
    for (int64_t j = 0; j * lanes < extent.columns; ++j) {
      Ints words = sums[i * vecs + j];
      if (scaling.finish == Finish::Reals)
        store(&words, to_floats(words) * load<Floats>(scaling.factor + channel + j * lanes));
      copy_few(out.data + i * out.stride + j * sizeof(Ints), reinterpret_cast<const uint8_t*>(&words),
               4 * min<int64_t>(extent.columns - j * lanes, lanes));
    }
  }
}

void round_half_away(int32_t* sums, const double* reals) noexcept {
  constexpr double almost_half = 0x1.fffffffffffffp-2;
  for (int i = 0; i < lanes; ++i) {
    const double steps = min(max(sums[i] * reals[i], -1024.0), 1024.0);
    sums[i] = static_cast<int32_t>(steps + __builtin_copysign(almost_half, steps));
  }
}

}  // namespace plumb::cpu::int8::PLUMB_ISA
