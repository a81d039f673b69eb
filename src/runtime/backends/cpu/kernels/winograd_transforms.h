#pragma once

#include "runtime/backends/cpu/simd/vec.h"

// The one-dimensional transforms for tiles of `Size` outputs. The Lagrange denominators sit in the output transform,
// where they cost least.
namespace plumb::cpu::PLUMB_ISA {

template <int Size>
struct Transform;

/// At the points 0, 1, -1 and infinity.
template <>
struct Transform<2> {
  static constexpr int side = 4;
  static constexpr float points[side] = {0, 1, -1, 0};
  static constexpr float squares[side] = {0, 1, 1, 0};

  PLUMB_INLINE static void input(const Vec (&d)[4], Vec (&v)[4]) {
    v[0] = d[0] - d[2];
    v[1] = d[1] + d[2];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }

  PLUMB_INLINE static void filter(Vec g0, Vec g1, Vec g2, Vec (&u)[4]) {
    const Vec even = g0 + g2;
    u[0] = g0;
    u[1] = even + g1;
    u[2] = even - g1;
    u[3] = g2;
  }

  PLUMB_INLINE static void output(const Vec (&m)[4], Vec (&y)[2]) {
    y[0] = mul_add(m[1] + m[2], 0.5F, m[0]);
    y[1] = mul_add(m[1] - m[2], 0.5F, m[3]);
  }
};

/// At the points 0, +-a, +-b and infinity, which lose less precision than the usual 1 and 2.
template <>
struct Transform<4> {
  static constexpr int side = 6;
  static constexpr float a = 0.707106781F;
  static constexpr float b = 1.41421356F;
  static constexpr float points[side] = {0, a, -a, b, -b, 0};
  static constexpr float squares[side] = {0, 0.5F, 0.5F, 2, 2, 0};

  PLUMB_INLINE static void input(const Vec (&d)[6], Vec (&v)[6]) {
    const Vec even_a = mul_add(d[2], -2.0F, d[4]);
    const Vec odd_a = mul_add(d[1], -2.0F, d[3]);
    const Vec even_b = mul_add(d[2], -0.5F, d[4]);
    const Vec odd_b = mul_add(d[1], -0.5F, d[3]);
    v[0] = mul_add(d[2], -2.5F, d[0] + d[4]);
    v[1] = mul_add(odd_a, a, even_a);
    v[2] = mul_add(-odd_a, a, even_a);
    v[3] = mul_add(odd_b, b, even_b);
    v[4] = mul_add(-odd_b, b, even_b);
    v[5] = mul_add(d[3], -2.5F, d[1] + d[5]);
  }

  PLUMB_INLINE static void filter(Vec g0, Vec g1, Vec g2, Vec (&u)[6]) {
    const Vec even_a = mul_add(g2, 0.5F, g0);
    const Vec even_b = mul_add(g2, 2.0F, g0);
    u[0] = g0;
    u[1] = mul_add(g1, a, even_a);
    u[2] = mul_add(-g1, a, even_a);
    u[3] = mul_add(g1, b, even_b);
    u[4] = mul_add(-g1, b, even_b);
    u[5] = g2;
  }

  PLUMB_INLINE static void output(const Vec (&m)[6], Vec (&y)[4]) {
    constexpr float over_a = -2.0F / 3;
    constexpr float over_b = 1.0F / 6;
    const Vec sum_a = m[1] + m[2];
    const Vec difference_a = m[1] - m[2];
    const Vec sum_b = m[3] + m[4];
    const Vec difference_b = m[3] - m[4];
    y[0] = mul_add(sum_a, over_a, mul_add(sum_b, over_b, m[0]));
    y[1] = mul_add(difference_a, over_a * a, difference_b * splat(over_b * b));
    y[2] = (sum_b - sum_a) * splat(1.0F / 3);
    y[3] = mul_add(difference_a, over_a * a / 2, mul_add(difference_b, over_b * b * 2, m[5]));
  }
};

}  // namespace plumb::cpu::PLUMB_ISA
