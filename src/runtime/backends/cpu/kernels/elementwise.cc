#include "runtime/backends/cpu/kernels/map_rows.h"
#include "runtime/backends/cpu/simd/elementary.h"

#ifdef PLUMB_FLUSHES_SUBNORMALS
namespace plumb::cpu::scalar {
void activate(Activation activation, ConstRows in, Rows out, Extent extent) noexcept;
}
#endif

namespace plumb::cpu::PLUMB_ISA {
namespace {

/// A third of the code of `map_rows`, for the rarer functions.
template <Vec Map(Vec)>
[[gnu::noinline]] void map_vectors(ConstRows in, Rows out, Extent extent) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = in.data + row * in.stride;
    float* to = out.data + row * out.stride;
    for_each_vector(extent.columns, [&](int64_t i, int count) { store(to + i, Map(load(from + i, count)), count); });
  }
}

}  // namespace

void activate(Activation activation, ConstRows in, Rows out, Extent extent) noexcept {
#ifdef PLUMB_FLUSHES_SUBNORMALS
  // These two meet such numbers in any log-probability.
  if (activation.function == Function::Exp || activation.function == Function::Log)
    return scalar::activate(activation, in, out, extent);
#endif
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  const auto run = [&](auto map) { map_rows(in, out, extent, map); };
  const auto hard_sigmoid = [=](const auto& x) { return at_most(at_least(mul_add(x, alpha, beta), 0), 1); };
  switch (activation.function) {
    case Function::Identity: return run([](const auto& x) { return x; });
    case Function::Clip: return run([=](const auto& x) { return at_most(at_least(x, alpha), beta); });
    case Function::LeakyRelu: return run([=](const auto& x) { return if_negative(x, x * alpha); });
    case Function::Elu:
      return run([=](const auto& x) { return if_negative(x, exp2_minus_one(at_most(x, 0) * log2_e) * alpha) * beta; });
    case Function::HardSigmoid: return run(hard_sigmoid);
    case Function::HardSwish: return run([=](const auto& x) { return x * hard_sigmoid(x); });
    case Function::Sigmoid: return run([](const auto& x) { return sigmoid(x); });
    case Function::Silu: return run([](const auto& x) { return silu(x); });
    case Function::Tanh: return run([](const auto& x) { return tanh(x); });
    case Function::Gelu: return run([](const auto& x) { return gelu(x); });
    case Function::GeluTanh: return run([](const auto& x) { return gelu_tanh(x); });
    case Function::Softplus: return run([](const auto& x) { return softplus(x); });
    case Function::Erf: return run([](const auto& x) { return erf(x); });
    case Function::Exp: return run([](const auto& x) { return exp(x); });
    case Function::Abs: return run([](const auto& x) { return abs(x); });
    case Function::Neg: return run([](const auto& x) { return -x; });
    case Function::Sqrt: return run([](const auto& x) { return each([](Vec a) { return square_root(a); }, x); });
    case Function::Reciprocal: return run([](const auto& x) { return reciprocal(x); });
    case Function::Floor: return map_vectors<round_down>(in, out, extent);
    case Function::Ceil: return map_vectors<round_up>(in, out, extent);
    case Function::Round: return map_vectors<round_to_even>(in, out, extent);
    case Function::Log: return map_vectors<logarithm>(in, out, extent);
    case Function::Sin: return map_vectors<sine>(in, out, extent);
    case Function::Cos: return map_vectors<cosine>(in, out, extent);
    case Function::Sign: return map_vectors<sign_of>(in, out, extent);
  }
}

void blend(const float* const* rows, const float* weights, int count, float* out, int64_t length) noexcept {
  if (count == 2) {
    const float* first = rows[0];
    const float* second = rows[1];
    const Vec first_weight = splat(weights[0]);
    const Vec second_weight = splat(weights[1]);
    for_each_vector(length, [&](int64_t i, int real) {
      store(out + i, mul_add(load(first + i, real), first_weight, load(second + i, real) * second_weight), real);
    });
    return;
  }
  // Four sums at a time, so that none waits for its last addition. The last two may overlap those before them.
  int64_t done = 0;
  for (; length - done > 2 * lanes; done = min(done + 4 * lanes, length)) {
    const int64_t at[4] = {done, done + lanes, min(done + 2 * lanes, length - lanes),
                           min(done + 3 * lanes, length - lanes)};
    Vec sums[4];
    PLUMB_UNROLL for (int j = 0; j < 4; ++j) sums[j] = load(rows[0] + at[j]) * weights[0];
    for (int row = 1; row < count; ++row) {
      PLUMB_UNROLL for (int j = 0; j < 4; ++j) sums[j] = mul_add(load(rows[row] + at[j]), weights[row], sums[j]);
    }
    PLUMB_UNROLL for (int j = 0; j < 4; ++j) store(out + at[j], sums[j]);
  }
  for_each_vector(length - done, [&](int64_t i, int real) {
    Vec sum = load(rows[0] + done + i, real) * weights[0];
    for (int row = 1; row < count; ++row) sum = mul_add(load(rows[row] + done + i, real), weights[row], sum);
    store(out + done + i, sum, real);
  });
}

}  // namespace plumb::cpu::PLUMB_ISA
