#include "runtime/backends/cpu/kernels/declarations.h"

namespace plumb::cpu::PLUMB_ISA {
namespace {

template <bool OneA, bool OneB, class Combine>
void combine_rows(BroadcastRows a, BroadcastRows b, Rows out, Extent extent, Combine combine) {
  for (int64_t row = 0; row < extent.rows; ++row) {
    const Real* left = a.data + row * a.stride;
    const Real* right = b.data + row * b.stride;
    Real* to = out.data + row * out.stride;
    const Vec one_left = splat_at(left);
    const Vec one_right = splat_at(right);
    fill_row(extent.columns, to, [&](int64_t i, int count) {
      return combine(OneA ? one_left : load(left + i, count), OneB ? one_right : load(right + i, count));
    });
  }
}

}  // namespace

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
    case Arithmetic::PRelu: return run([](Vec x, Vec y) { return x < Vec{} ? x * y : x; });
  }
}

void affine(ConstRows in, const Real* center, const Real* scale, const Real* shift, Activation activation, Rows out,
            Extent extent) noexcept {
  const Bounds bounds(activation);
  for (int64_t row = 0; row < extent.rows; ++row) {
    const Real* from = in.data + row * in.stride;
    Real* to = out.data + row * out.stride;
    if (center == nullptr && shift == nullptr && activation.function != Function::Clip) {
      fill_row(extent.columns, to,
               [&](int64_t i, int count) { return load(from + i, count) * load(scale + i, count); });
      continue;
    }
    for_each_vector(extent.columns, [&](int64_t i, int count) {
      const Vec x = load(from + i, count) - (center != nullptr ? load(center + i, count) : Vec{});
      const Vec y = x * load(scale + i, count) + (shift != nullptr ? load(shift + i, count) : Vec{});
      store(to + i, clamp(y, splat(bounds.low), splat(bounds.high)), count);
    });
  }
  if (needs_own_pass(activation)) activate(activation, {out.data, out.stride}, out, extent);
}

}  // namespace plumb::cpu::PLUMB_ISA
