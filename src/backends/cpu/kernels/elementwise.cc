#include "backends/cpu/kernels/declarations.h"
#include "backends/cpu/simd/math.h"

namespace plumb::cpu::PLUMB_ISA {
namespace {

template <class Map>
[[gnu::noinline]] void map_rows(ConstRows in, Rows out, Extent extent, Map map) {
  if (in.stride == extent.columns && out.stride == extent.columns) extent = {1, extent.rows * extent.columns};
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = in.data + row * in.stride;
    float* to = out.data + row * out.stride;
    int64_t done = 0;
    // Several vectors at once, or the scheduler fills up with one long chain of dependent operations.
    for (; done + 4 * lanes <= extent.columns; done += 4 * lanes) {
      Vec x[4];
      PLUMB_UNROLL for (int j = 0; j < 4; ++j) x[j] = load(from + done + j * lanes);
      PLUMB_UNROLL for (Vec& value : x) value = map(value);
      PLUMB_UNROLL for (int j = 0; j < 4; ++j) store(to + done + j * lanes, x[j]);
    }
    for_each_vector(extent.columns - done,
                    [&](int64_t i, int count) { store(to + done + i, map(load(from + done + i, count)), count); });
  }
}

template <bool OneA, bool OneB, class Combine>
void combine_rows(BroadcastRows a, BroadcastRows b, Rows out, Extent extent, Combine combine) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* left = a.data + row * a.stride;
    const float* right = b.data + row * b.stride;
    float* to = out.data + row * out.stride;
    const Vec one_left = splat(*left);
    const Vec one_right = splat(*right);
    for_each_vector(extent.columns, [&](int64_t i, int count) {
      store(to + i, combine(OneA ? one_left : load(left + i, count), OneB ? one_right : load(right + i, count)), count);
    });
  }
}

}  // namespace

void activate(Activation activation, ConstRows in, Rows out, Extent extent) noexcept {
  const Vec alpha = splat(activation.alpha);
  const Vec beta = splat(activation.beta);
  const auto run = [&](auto map) { map_rows(in, out, extent, map); };
  const auto hard_sigmoid = [=](Vec x) { return clamp(mul_add(x, alpha, beta), splat(0), splat(1)); };
  switch (activation.function) {
    case Function::Identity: return run([](Vec x) { return x; });
    case Function::Clip: return run([=](Vec x) { return clamp(x, alpha, beta); });
    case Function::LeakyRelu: return run([=](Vec x) { return x < 0.0F ? alpha * x : x; });
    case Function::Elu:
      return run([=](Vec x) { return beta * (x < 0.0F ? alpha * exp2_minus_one(at_most(x, Vec{}) * log2_e) : x); });
    case Function::HardSigmoid: return run(hard_sigmoid);
    case Function::HardSwish: return run([=](Vec x) { return x * hard_sigmoid(x); });
    case Function::Sigmoid: return run([](Vec x) { return sigmoid(x); });
    case Function::Silu: return run([](Vec x) { return silu(x); });
    case Function::Tanh: return run([](Vec x) { return tanh(x); });
    case Function::Gelu: return run([](Vec x) { return gelu(x); });
    case Function::GeluTanh: return run([](Vec x) { return gelu_tanh(x); });
    case Function::Softplus: return run([](Vec x) { return softplus(x); });
    case Function::Erf: return run([](Vec x) { return erf(x); });
    case Function::Exp: return run([](Vec x) { return exp(x); });
    case Function::Abs: return run([](Vec x) { return abs(x); });
    case Function::Neg: return run([](Vec x) { return -x; });
    case Function::Sqrt: return run([](Vec x) { return square_root(x); });
    case Function::Reciprocal: return run([](Vec x) { return 1.0F / x; });
  }
}

void arithmetic(Arithmetic kind, BroadcastRows a, BroadcastRows b, Rows out, Extent extent) noexcept {
  const auto run = [&](auto combine) {
    if (a.one_per_row && b.one_per_row) return combine_rows<true, true>(a, b, out, extent, combine);
    if (a.one_per_row) return combine_rows<true, false>(a, b, out, extent, combine);
    if (b.one_per_row) return combine_rows<false, true>(a, b, out, extent, combine);
    return combine_rows<false, false>(a, b, out, extent, combine);
  };
  switch (kind) {
    case Arithmetic::Add: return run([](Vec x, Vec y) { return x + y; });
    case Arithmetic::Sub: return run([](Vec x, Vec y) { return x - y; });
    case Arithmetic::Mul: return run([](Vec x, Vec y) { return x * y; });
    case Arithmetic::Div: return run([](Vec x, Vec y) { return x / y; });
    case Arithmetic::Min: return run([](Vec x, Vec y) { return minimum(x, y); });
    case Arithmetic::Max: return run([](Vec x, Vec y) { return maximum(x, y); });
    case Arithmetic::PRelu: return run([](Vec x, Vec y) { return x < 0.0F ? x * y : x; });
  }
}

void affine(ConstRows in, const float* scale, const float* shift, Activation activation, Rows out,
            Extent extent) noexcept {
  const Bounds bounds(activation);
  for (int64_t row = 0; row < extent.rows; ++row) {
    const float* from = in.data + row * in.stride;
    float* to = out.data + row * out.stride;
    if (shift == nullptr && activation.function != Function::Clip) {
      for_each_vector(extent.columns, [&](int64_t i, int count) {
        store(to + i, load(from + i, count) * load(scale + i, count), count);
      });
      continue;
    }
    for_each_vector(extent.columns, [&](int64_t i, int count) {
      const Vec y =
          mul_add(load(from + i, count), load(scale + i, count), shift != nullptr ? load(shift + i, count) : Vec{});
      store(to + i, clamp(y, splat(bounds.low), splat(bounds.high)), count);
    });
  }
  if (needs_own_pass(activation)) activate(activation, {out.data, out.stride}, out, extent);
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
  for_each_vector(length, [&](int64_t i, int real) {
    Vec sum = load(rows[0] + i, real) * weights[0];
    for (int row = 1; row < count; ++row) sum = mul_add(load(rows[row] + i, real), weights[row], sum);
    store(out + i, sum, real);
  });
}

}  // namespace plumb::cpu::PLUMB_ISA
