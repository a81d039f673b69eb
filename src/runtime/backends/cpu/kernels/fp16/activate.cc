#include "runtime/backends/cpu/kernels/declarations.h"

namespace plumb::cpu::neon {
extern const Kernels kernels;
}

namespace plumb::cpu::PLUMB_ISA {
namespace {

/// `map` takes four vectors through each operation together, so that an in-order core does not wait.
template <class Map>
[[gnu::noinline, gnu::flatten]] void map_rows(ConstRows in, Rows out, Extent extent, Map map) {
  if (in.stride == extent.columns && out.stride == extent.columns) extent = {1, extent.rows * extent.columns};
  for (int64_t row = 0; row < extent.rows; ++row, in.data += in.stride, out.data += out.stride) {
    int64_t done = 0;
    for (; done + 4 * lanes <= extent.columns; done += 4 * lanes) {
      Vec x[4];
      PLUMB_UNROLL for (int j = 0; j < 4; ++j) x[j] = load(in.data + done + j * lanes);
      map(x);
      PLUMB_UNROLL for (int j = 0; j < 4; ++j) store(out.data + done + j * lanes, x[j]);
    }
    for_each_vector(extent.columns - done, [&](int64_t i, int count) {
      Vec x[1] = {load(in.data + done + i, count)};
      map(x);
      store(out.data + done + i, x[0], count);
    });
  }
}

template <int Count, class Step>
PLUMB_INLINE void each(Vec (&values)[Count], Step step) {
  PLUMB_UNROLL for (int j = 0; j < Count; ++j) values[j] = step(j);
}

/// Replaces x by 1 + exp(-x), which is infinite from x = -10.7 down.
template <int Count>
PLUMB_INLINE void one_plus_exp_of_minus(Vec (&x)[Count]) {
  // Adding this rounds to an integer, and leaves it with the exponent's bias in the low bits.
  const Vec magic = splat(0x1.8p10F + 15);
  Vec shifted[Count];
  Vec whole[Count];
  Vec series[Count];
  each(x, [&](int j) { return clamp(x[j], splat(-11), splat(9.5F)); });
  each(shifted, [&](int j) { return mul_add(x[j], -1.44269504F, magic); });
  each(whole, [&](int j) { return shifted[j] - magic; });
  // ln 2 in two parts, of which the first multiplies exactly. x becomes the negated remainder.
  each(x, [&](int j) { return mul_add(whole[j], 0.693359375F, x[j]); });
  each(x, [&](int j) { return mul_add(whole[j], -2.1219444e-4F, x[j]); });
  each(series, [&](int j) { return mul_add(x[j], -0.1676F, splat(0.504F)); });
  each(series, [&](int j) { return mul_add(series[j], x[j], splat(-1)); });
  each(series, [&](int j) { return mul_add(series[j], x[j], splat(1)); });
  each(x, [&](int j) {
    return mul_add(series[j], vreinterpretq_f16_u16(vreinterpretq_u16_f16(shifted[j]) << 10), splat(1));
  });
}

/// An estimate and one of Newton's steps give all the bits of a half, in a quarter of a division's time.
template <int Count>
PLUMB_INLINE void sigmoid(Vec (&x)[Count]) {
  one_plus_exp_of_minus(x);
  Vec estimate[Count];
  each(estimate, [&](int j) { return vrecpeq_f16(x[j]); });
  each(x, [&](int j) { return vrecpsq_f16(x[j], estimate[j]); });
  each(x, [&](int j) { return x[j] * estimate[j]; });
}

/// By the float32 kernel.
void activate_in_float32(Activation activation, ConstRows in, Rows out, Extent extent) {
  constexpr int64_t block = 256;
  float floats[block];
  if (in.stride == extent.columns && out.stride == extent.columns) extent = {1, extent.rows * extent.columns};
  for (int64_t row = 0; row < extent.rows; ++row, in.data += in.stride, out.data += out.stride) {
    for (int64_t first = 0; first < extent.columns; first += block) {
      const int64_t length = min(block, extent.columns - first);
      for_each_vector(length, [&](int64_t i, int count) {
        const Vec x = load(in.data + first + i, count);
        vst1q_f32(floats + i, vcvt_f32_f16(vget_low_f16(x)));
        vst1q_f32(floats + i + 4, vcvt_high_f32_f16(x));
      });
      neon::kernels.activate(activation, {floats}, {floats}, {1, length});
      for_each_vector(length, [&](int64_t i, int count) {
        store(out.data + first + i, vcvt_high_f16_f32(vcvt_f16_f32(vld1q_f32(floats + i)), vld1q_f32(floats + i + 4)),
              count);
      });
    }
  }
}

}  // namespace

void activate(Activation activation, ConstRows in, Rows out, Extent extent) noexcept {
  const Vec alpha = splat(activation.alpha);
  const Vec beta = splat(activation.beta);
  const auto run = [&](auto map) { map_rows(in, out, extent, map); };
  const auto times_x = [&](auto gate) {
    run([=]<int Count>(Vec(&x)[Count]) {
      Vec factors[Count];
      each(factors, [&](int j) { return x[j]; });
      gate(factors);
      each(x, [&](int j) { return x[j] * factors[j]; });
    });
  };
  const auto hard_sigmoid = [=](auto& x) {
    each(x, [&](int j) { return mul_add(x[j], alpha, beta); });
    each(x, [&](int j) { return at_least(x[j], Vec{}); });
    each(x, [&](int j) { return at_most(x[j], splat(1)); });
  };
  switch (activation.function) {
    case Function::Identity: return run([](auto&) {});
    case Function::Clip: return run([=](auto& x) { each(x, [&](int j) { return clamp(x[j], alpha, beta); }); });
    case Function::LeakyRelu:
      return run([=](auto& x) { each(x, [&](int j) { return x[j] < Vec{} ? x[j] * alpha : x[j]; }); });
    case Function::HardSigmoid: return run(hard_sigmoid);
    case Function::HardSwish: return times_x(hard_sigmoid);
    case Function::Sigmoid: return run([](auto& x) { sigmoid(x); });
    case Function::Silu: return times_x([](auto& x) { sigmoid(x); });
    default: return activate_in_float32(activation, in, out, extent);
  }
}

}  // namespace plumb::cpu::PLUMB_ISA
