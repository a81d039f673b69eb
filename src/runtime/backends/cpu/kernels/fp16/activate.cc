#include "runtime/backends/cpu/kernels/map_rows.h"
#include "runtime/backends/cpu/simd/fp16_math.h"

namespace plumb::cpu::neon {
extern const Kernels kernels;
}

namespace plumb::cpu::PLUMB_ISA {
namespace {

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
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  const auto run = [&](auto map) { map_rows(in, out, extent, map); };
  const auto hard_sigmoid = [=](const auto& x) { return at_most(at_least(mul_add(x, alpha, beta), 0), 1); };
  switch (activation.function) {
    case Function::Identity: return run([](const auto& x) { return x; });
    case Function::Clip: return run([=](const auto& x) { return at_most(at_least(x, alpha), beta); });
    case Function::LeakyRelu: return run([=](const auto& x) { return if_negative(x, x * alpha); });
    case Function::HardSigmoid: return run(hard_sigmoid);
    case Function::HardSwish: return run([=](const auto& x) { return x * hard_sigmoid(x); });
    case Function::Sigmoid: return run([](const auto& x) { return sigmoid(x); });
    case Function::Silu: return run([](const auto& x) { return x * sigmoid(x); });
    case Function::Gelu: return run([](const auto& x) { return gelu<false>(x); });
    case Function::GeluTanh: return run([](const auto& x) { return gelu<true>(x); });
    default: return activate_in_float32(activation, in, out, extent);
  }
}

}  // namespace plumb::cpu::PLUMB_ISA
